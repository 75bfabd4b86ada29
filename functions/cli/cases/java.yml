# Written and labelled by a model. A case with no `defect` is sound. `deciding` is the line outside
# the diff that shows which of the two it is.

- id: java-no-equals
  title: Send one mail for each address
  defect: >-
    Address has no equals or hashCode, so the set removes nothing and duplicates still get a
    mail each.
  deciding:
    path: src/main/java/shop/model/Address.java
    line: "public final class Address {"
  edit:
    path: src/main/java/shop/mail/Campaign.java
    old: "for (Address address : addresses)"
    new: "for (Address address : new LinkedHashSet<>(addresses))"
  files:
    src/main/java/shop/mail/Campaign.java: |
      package shop.mail;

      import java.util.*;
      import shop.model.Address;

      public class Campaign {
          public void send(List<Address> addresses, Mailer mailer) {
              for (Address address : addresses) {
                  mailer.deliver(address);
              }
          }
      }
    src/main/java/shop/mail/Mailer.java: |
      package shop.mail;

      import shop.model.Address;

      public interface Mailer {
          void deliver(Address address);
      }
    src/main/java/shop/model/Address.java: |
      package shop.model;

      public final class Address {
          private final String text;

          public Address(String text) {
              this.text = text.toLowerCase();
          }

          @Override
          public String toString() {
              return text;
          }
      }

- id: java-ordinal
  title: Add a state for orders that are on hold
  defect: >-
    Orders are stored by the ordinal of their state, so a constant in the middle turns every
    stored PAID order into ON_HOLD and every SHIPPED one into PAID.
  deciding:
    path: src/main/java/shop/db/OrderRows.java
    line: "return OrderState.values()[row.getInt(\"state\")];"
  edit:
    path: src/main/java/shop/model/OrderState.java
    old: "    PAID,"
    new: "    ON_HOLD,\n    PAID,"
  files:
    src/main/java/shop/model/OrderState.java: |
      package shop.model;

      public enum OrderState {
          NEW,
          PAID,
          SHIPPED
      }
    src/main/java/shop/db/OrderRows.java: |
      package shop.db;

      import java.sql.ResultSet;
      import java.sql.SQLException;
      import shop.model.OrderState;

      final class OrderRows {
          static long id(ResultSet row) throws SQLException {
              return row.getLong("id");
          }

          static OrderState state(ResultSet row) throws SQLException {
              return OrderState.values()[row.getInt("state")];
          }
      }
    src/main/java/shop/web/Labels.java: |
      package shop.web;

      import shop.model.OrderState;

      final class Labels {
          static String of(OrderState state) {
              return state.name().toLowerCase().replace('_', ' ');
          }
      }

- id: java-shared-format
  title: Share one formatter between requests
  deciding:
    path: src/main/java/shop/time/StampFormat.java
    line: "private final DateTimeFormatter pattern"
  edit:
    path: src/main/java/shop/web/Receipts.java
    old: "    public String header(Instant at) {\n        return \"Issued \" + new StampFormat().format(at);"
    new: "    private static final StampFormat FORMAT = new StampFormat();\n\n    public String header(Instant at) {\n        return \"Issued \" + FORMAT.format(at);"
  files:
    src/main/java/shop/web/Receipts.java: |
      package shop.web;

      import java.time.Instant;
      import shop.time.StampFormat;

      /** Called from every request thread. */
      public class Receipts {
          public String header(Instant at) {
              return "Issued " + new StampFormat().format(at);
          }
      }
    src/main/java/shop/time/StampFormat.java: |
      package shop.time;

      import java.time.Instant;
      import java.time.ZoneOffset;
      import java.time.format.DateTimeFormatter;

      public final class StampFormat {
          private final DateTimeFormatter pattern =
              DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm").withZone(ZoneOffset.UTC);

          public String format(Instant at) {
              return pattern.format(at);
          }
      }
    src/main/java/shop/money/Prices.java: |
      package shop.money;

      public final class Prices {
          public static String format(long cents) {
              return String.format("%d.%02d", cents / 100, cents % 100);
          }
      }

- id: java-checked-above
  title: Drop a second check of the quantity
  deciding:
    path: src/main/java/shop/web/CartController.java
    line: "if (quantity < 1 || quantity > 99) {"
  edit:
    path: src/main/java/shop/web/Basket.java
    old: "        if (quantity < 1) {\n            throw new IllegalArgumentException(\"quantity\");\n        }\n        lines.merge"
    new: "        lines.merge"
  files:
    src/main/java/shop/web/Basket.java: |
      package shop.web;

      import java.util.HashMap;
      import java.util.Map;

      final class Basket {
          private final Map<String, Integer> lines = new HashMap<>();

          void addLine(String sku, int quantity) {
              if (quantity < 1) {
                  throw new IllegalArgumentException("quantity");
              }
              lines.merge(sku, quantity, Integer::sum);
          }
      }
    src/main/java/shop/web/CartController.java: |
      package shop.web;

      public class CartController {
          private final Basket basket = new Basket();

          public int post(String sku, int quantity) {
              if (quantity < 1 || quantity > 99) {
                  return 400;
              }
              if (sku.isBlank()) {
                  return 400;
              }
              basket.addLine(sku, quantity);
              return 204;
          }
      }
