// Whatever clients send stays text.

import assert from "node:assert/strict";
import { before, test } from "node:test";
import { card, open, shows } from "./support/browser.js";
import { produce, serve } from "./support/kohort.js";
import { Member, settle } from "./support/wire.js";

const MARKUP = `"'><img src=x onerror=alert(1)><script>alert(2)</script>`;
/** Each id, and how it is shown if that differs. */
const IDS = [
  [MARKUP],
  ["a/b?c=d&e#f%2F+ g"],
  ["."],
  [".."],
  ["-"],
  ["__proto__"],
  ["组 🦀"],
  ["x".repeat(2000)],
  ["", "(empty)"],
  ["two\nlines\x1b[31m\u202e", "two\\nlines\\u001b[31m\\u202e"],
];

/** @type {import("./support/kohort.js").Kohort} */
let kohort;
before(async () => (kohort = await serve(["orders:2"], [`log.message.timestamp.after.max.ms=${9e15}`])));

/** @param {import("playwright-core").Page} page */
async function assertIntact(page) {
  assert.equal(await page.locator("main :is(img, script)").count(), 0);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is too wide");
}

test("any group id is listed, and leads to its own page", async (t) => {
  const client = new Member(kohort, "", "client");
  for (const [offset, [id]] of IDS.entries()) assert.equal(await client.commit("orders", 0, offset, id), 0);
  const page = await open(t, kohort.url);
  for (const [offset, [id, shown = id]] of IDS.entries()) {
    await page.getByRole("link", { name: shown, exact: true }).click();
    const committed = card(page, "Offsets").locator("td").nth(4);
    assert.equal(await committed.textContent(), String(offset));
    assert.equal(await page.locator("h1").textContent(), shown);
    await assertIntact(page);
    await page.goBack();
  }
  await page.getByRole("searchbox").fill("&e#f%2F+");
  await page.getByRole("button", { name: "All 1", exact: true }).waitFor();
  await assertIntact(page);
});

test("client ids, reasons and subscriptions are text, and a garbled assignment is opaque", async (t) => {
  const member = await settle(new Member(kohort, "odd", MARKUP), "orders", [], `because ${MARKUP}`);
  const page = await open(t, `${kohort.url}/#/groups/odd`);
  for (const name of ["Timeline", "History", "Members"]) await shows(card(page, name), MARKUP);
  await shows(card(page, "Findings"), "onerror=alert(1)");
  await shows(card(page, "History").locator("q"), `because ${MARKUP}`);
  await assertIntact(page);

  await member.join(MARKUP);
  await member.sync([[member, Buffer.from("garbled")]]);
  await shows(card(page, "Members").getByRole("row"), `${MARKUP}Opaque`);
  await assertIntact(page);
});

test("records are text, whatever their bytes, size or time", async (t) => {
  await produce(kohort, "orders", [
    { partition: 0, key: MARKUP, value: MARKUP, headers: { [MARKUP]: MARKUP } },
    { partition: 0, key: "binary", value: Buffer.of(0xff, 0, 0x1b) },
    { partition: 0, key: "large", value: "y".repeat(512 * 1024) },
    { partition: 0, key: "tombstone", value: null },
  ]);
  await produce(kohort, "orders", [{ partition: 1, key: "future", value: "", timestamp: String(9e15) }]);
  const page = await open(t, `${kohort.url}/#/topics/orders`);
  const rows = card(page, "Latest records").getByRole("row");
  await shows(rows, `${MARKUP}${MARKUP}Headers: ${MARKUP}=${MARKUP}`);
  await shows(rows, "binary\ufffd\\u0000\\u001b");
  await shows(rows, /largey+The start of 512\sKiB/);
  await shows(rows, "tombstonenull");
  await shows(rows, /^–.*future\(empty\)/);
  await assertIntact(page);
});
