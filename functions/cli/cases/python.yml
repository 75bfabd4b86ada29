# Written and labelled by a model. A case with no `defect` is sound. `deciding` is the line outside
# the diff that shows which of the two it is.

- id: python-cents
  title: Show the refund in the confirmation mail
  defect: >-
    refundable returns cents, and the mail prints the number as dollars, so the customer is
    promised a hundred times the refund.
  deciding:
    path: shop/ledger.py
    line: "return paid_cents - refunded_cents"
  edit:
    path: shop/mail.py
    old: "    body = f\"We have cancelled order {order.id}.\""
    new: "    body = f\"We have cancelled order {order.id}, and will refund ${ledger.refundable(order):.2f}.\""
  files:
    shop/mail.py: |
      from shop import ledger, outbox


      def confirm_cancellation(order):
          body = f"We have cancelled order {order.id}."
          outbox.send(order.email, "Order cancelled", body)
    shop/ledger.py: |
      def charges(order):
          return [entry for entry in order.entries if entry.kind == "charge"]


      def refundable(order):
          paid_cents = sum(entry.amount for entry in charges(order))
          refunded_cents = sum(entry.amount for entry in order.entries if entry.kind == "refund")
          return paid_cents - refunded_cents
    shop/outbox.py: |
      QUEUE = []


      def send(to, subject, body):
          QUEUE.append({"to": to, "subject": subject, "body": body})

- id: python-generator
  title: Stream rows instead of loading them all
  defect: >-
    read_rows is now a generator, and import_file goes over it twice, so it checks every row and
    then stores none.
  deciding:
    path: etl/importer.py
    line: "store.insert_many(rows)"
  edit:
    path: etl/reader.py
    old: "        return list(csv.DictReader(file))"
    new: "        yield from csv.DictReader(file)"
  files:
    etl/reader.py: |
      import csv


      def read_rows(path):
          with open(path, newline="") as file:
              return list(csv.DictReader(file))
    etl/importer.py: |
      from etl.reader import read_rows


      def import_file(path, store):
          rows = read_rows(path)
          for row in rows:
              if not row["sku"]:
                  raise ValueError(f"{path} has a row with no SKU")
          store.begin()
          store.insert_many(rows)
          store.commit()
    etl/store.py: |
      class Store:
          def __init__(self, connection):
              self.connection = connection

          def begin(self):
              self.connection.execute("BEGIN")

          def insert_many(self, rows):
              self.connection.executemany("INSERT INTO items VALUES (:sku, :name)", rows)

          def commit(self):
              self.connection.commit()

- id: python-order-by
  title: Let the list of orders be sorted
  deciding:
    path: app/params.py
    line: "return SORTABLE.get(request.args.get(\"sort\"), \"id\")"
  edit:
    path: app/orders.py
    old: "    query = \"SELECT * FROM orders WHERE owner = ?\""
    new: "    query = f\"SELECT * FROM orders WHERE owner = ? ORDER BY {sort_param(request)}\""
  files:
    app/orders.py: |
      from app.params import page_param, sort_param


      def list_orders(request, db):
          query = "SELECT * FROM orders WHERE owner = ?"
          return db.page(query, [request.user.id], page_param(request))
    app/params.py: |
      SORTABLE = {"date": "created_at", "total": "total_cents"}


      def sort_param(request):
          return SORTABLE.get(request.args.get("sort"), "id")


      def page_param(request):
          page = request.args.get("page", "1")
          return int(page) if page.isdecimal() else 1
    app/db.py: |
      class Database:
          def __init__(self, connection):
              self.connection = connection

          def page(self, query, values, number):
              offset = max(number - 1, 0) * 50
              return self.connection.execute(f"{query} LIMIT 50 OFFSET ?", [*values, offset]).fetchall()

- id: python-never-empty
  title: Simplify the average latency
  deciding:
    path: stats/windows.py
    line: "if samples:"
  edit:
    path: stats/report.py
    old: "        average = sum(samples) / len(samples) if samples else 0"
    new: "        average = sum(samples) / len(samples)"
  files:
    stats/report.py: |
      from stats.windows import by_minute


      def latency_lines(events):
          for minute, samples in by_minute(events):
              average = sum(samples) / len(samples) if samples else 0
              yield f"{minute:02}: {average:.1f} ms"
    stats/windows.py: |
      def by_minute(events):
          for minute in range(60):
              samples = [event.millis for event in events if event.at.minute == minute]
              if samples:
                  yield minute, samples
    tests/test_report.py: |
      from stats.report import latency_lines


      def test_no_events_give_no_lines():
          assert list(latency_lines([])) == []
