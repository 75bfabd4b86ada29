# Written and labelled by a model. A case with no `defect` is sound. `deciding` is the line outside
# the diff that shows which of the two it is.

- id: typescript-promise
  title: Let only editors delete a page
  defect: >-
    canEdit is async and is not awaited. A promise is always truthy, so anyone can delete a
    page.
  deciding:
    path: src/auth/roles.ts
    line: "export const canEdit = async (user: User, pageId: string) => {"
  edit:
    path: src/routes/pages.ts
    old: "  await pages.remove(req.params.id);"
    new: "  if (!canEdit(req.user, req.params.id)) {\n    return res.status(403).end();\n  }\n  await pages.remove(req.params.id);"
  files:
    src/routes/pages.ts: |
      import { canEdit } from "../auth/roles";
      import { pages } from "../store";

      export async function deletePage(req, res) {
        await pages.remove(req.params.id);
        res.status(204).end();
      }
    src/auth/roles.ts: |
      import { grants } from "../store";

      export interface User {
        id: string;
        isAdmin: boolean;
      }

      export const canEdit = async (user: User, pageId: string) => {
        return user.isAdmin || (await grants.has(`${user.id}:${pageId}`));
      };
    src/store.ts: |
      import { Table } from "kv-table";

      export const pages = new Table("pages");
      export const grants = new Table("grants");

- id: typescript-swapped
  title: Put the source first, as in the other helpers
  defect: >-
    transfer now takes the source first, and payOut still passes the destination first, so a
    payout moves money from the seller to the platform.
  deciding:
    path: src/payouts/run.ts
    line: "await transfer(seller.accountId, PLATFORM_ACCOUNT, seller.owedCents);"
  edit:
    path: src/bank/transfer.ts
    old: "transfer(to: string, from: string, cents: number)"
    new: "transfer(from: string, to: string, cents: number)"
  files:
    src/bank/transfer.ts: |
      import { post } from "./client";

      export async function transfer(to: string, from: string, cents: number) {
        await post("/transfers", { debit: from, credit: to, cents });
      }
    src/bank/client.ts: |
      export async function post(path: string, body: unknown) {
        const reply = await fetch(process.env.BANK_URL + path, { method: "POST", body: JSON.stringify(body) });
        if (!reply.ok) throw new Error(`the bank answered ${reply.status}`);
      }
    src/payouts/run.ts: |
      import { transfer } from "../bank/transfer";

      const PLATFORM_ACCOUNT = "platform";

      export async function payOut(sellers: { accountId: string; owedCents: number }[]) {
        for (const seller of sellers) {
          await transfer(seller.accountId, PLATFORM_ACCOUNT, seller.owedCents);
        }
      }

- id: typescript-inner-html
  title: Render comments as Markdown
  deciding:
    path: src/text/markdown.ts
    line: "return DOMPurify.sanitize(marked.parse(source, { async: false }));"
  edit:
    path: src/ui/comment.ts
    old: "  body.textContent = comment.text;"
    new: "  body.innerHTML = toHtml(comment.text);"
  files:
    src/ui/comment.ts: |
      import { toHtml } from "../text/markdown";

      export function commentView(comment: { text: string }): HTMLElement {
        const body = document.createElement("div");
        body.textContent = comment.text;
        return body;
      }
    src/text/markdown.ts: |
      import DOMPurify from "dompurify";
      import { marked } from "marked";

      export function toHtml(source: string): string {
        return DOMPurify.sanitize(marked.parse(source, { async: false }));
      }
    scripts/export/report.ts: |
      export function toHtml(rows: string[]): string {
        return rows.map((row) => `<li>${row}</li>`).join("");
      }

- id: typescript-sort-copy
  title: Show the cheapest items first
  deciding:
    path: src/cart/cart.ts
    line: "return [...this.lines];"
  edit:
    path: src/ui/summary.ts
    old: "  const items = cart.items();"
    new: "  const items = cart.items().sort((a, b) => a.cents - b.cents);"
  files:
    src/ui/summary.ts: |
      import { Cart } from "../cart/cart";

      export function summary(cart: Cart): string[] {
        const items = cart.items();
        return items.map((item) => item.name);
      }
    src/cart/cart.ts: |
      export class Cart {
        private lines: { name: string; cents: number }[] = [];

        add(name: string, cents: number) {
          this.lines.push({ name, cents });
        }

        undo() {
          this.lines.pop();
        }

        items() {
          return [...this.lines];
        }
      }
    src/ui/menu.ts: |
      export class Menu {
        constructor(private entries: string[]) {}

        items() {
          return this.entries;
        }
      }
