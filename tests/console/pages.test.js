// What each page shows, for a broker whose contents the test made.

import assert from "node:assert/strict";
import { before, test } from "node:test";
import { card, open, shows } from "./support/browser.js";
import { client, produce, serve } from "./support/kohort.js";
import { Member, assignment, settle } from "./support/wire.js";

/** @type {import("./support/kohort.js").Kohort} */
let kohort;
before(async () => {
  kohort = await serve(["orders:3", "unused:1"]);
  const records = [0, 0, 0, 0, 0, 1].map((partition, at) => ({ partition, key: `key-${at}`, value: `value-${at}` }));
  await produce(kohort, "orders", records);
  await settle(new Member(kohort, "shipping", "shipper"), "orders", [0, 1, 2]);
  const biller = await settle(new Member(kohort, "billing", "biller"), "orders", [0, 1], "starting up");
  assert.equal(await biller.commit("orders", 0, 2), 0);
  assert.equal(await new Member(kohort, "flink", "job").commit("orders", 0, 4), 0);
});

test("groups are listed by health, and can be filtered and searched", async (t) => {
  const page = await open(t, kohort.url);
  const rows = page.locator("tbody tr");
  await shows(rows.first(), /billing.*Critical.*Unowned partitions.*66%/);
  await shows(rows, /flink.*Healthy.*Self-assigned/);

  await page.getByRole("button", { name: "Critical 1" }).click();
  await rows.nth(1).waitFor({ state: "detached" });
  await page.getByRole("button", { name: /^All/ }).click();
  await page.getByRole("searchbox").fill("ship");
  await shows(rows.first(), "shipping");
  await page.reload();
  await shows(rows.first(), "shipping");
  assert.equal(await page.getByRole("searchbox").inputValue(), "ship");
  await page.getByRole("searchbox").fill("nothing like it");
  await page.getByText("No group matches").waitFor();
});

test("a group's page has its findings, map, timeline, history, members and offsets", async (t) => {
  const page = await open(t, `${kohort.url}/#/groups/billing`);
  await shows(card(page, "Findings"), /2 of 3 partitions.*Evidence.+What to change.+/);
  const owners = await card(page, "Partition map").locator(".cell span").allTextContents();
  assert.deepEqual(owners, ["biller", "biller", "no owner"]);
  await shows(card(page, "Timeline").locator(".lane"), "biller");
  await shows(card(page, "History"), /member joined biller on .*127\.0\.0\.1.*starting up.*Join.*Sync/);
  await card(page, "History").getByText("2 partitions moved").click();
  await shows(card(page, "History").locator(".moves li"), "orders 0–1: nobody → biller");
  await shows(card(page, "Members").getByRole("row"), /biller.*Leader.*orders 0–1/);
  const offsets = await card(page, "Offsets").locator("tbody tr").first().locator("td").allTextContents();
  assert.deepEqual(offsets.slice(0, 7), ["orders", "0", "biller", "0", "2", "5", "3"]);

  await card(page, "Partition map").getByRole("button", { name: "In findings" }).click();
  assert.deepEqual(await card(page, "Partition map").locator(".cell b").allTextContents(), ["2"]);
});

test("a rebalance under way shows who holds it up, and a departure ends a lane", async (t) => {
  const slow = await settle(new Member(kohort, "waiting", "slow"), "orders", [0, 1, 2]);
  const eager = new Member(kohort, "waiting", "eager");
  const joined = eager.join("orders");
  const page = await open(t, `${kohort.url}/#/groups/waiting`);
  await shows(card(page, "History"), /Under way.*held up by slow/);

  await slow.leave("going home");
  await joined;
  await eager.sync([[eager, assignment("orders", [0, 1, 2])]]);
  await shows(card(page, "History"), /going home.*3 partitions moved/);
  const lane = card(page, "Timeline").locator(".lane", { hasText: "slow" });
  await lane.locator(".wait").first().waitFor({ state: "attached" });
  await lane.locator('.stay:not([style*="--to: 100"])').waitFor();
  assert.notEqual(await slow.commit("orders", 0, 1), 0);
  await shows(card(page, "History"), /Commit refused.*UNKNOWN_MEMBER_ID/);
});

test("history tells of static members and offsets, and outlives its group", async (t) => {
  const admin = client(kohort).admin();
  t.after(() => admin.disconnect());
  await admin.createTopics({ topics: [{ topic: "brief" }] });
  const first = await settle(new Member(kohort, "static", "old", "pod-0"), "orders", [0]);
  const second = await settle(new Member(kohort, "static", "new", "pod-0"), "orders", [0]);
  assert.notEqual(await first.commit("orders", 0, 1), 0);
  assert.equal(await second.commit("orders", 0, 4), 0);
  assert.equal(await second.commit("brief", 0, 0), 0);
  const page = await open(t, `${kohort.url}/#/groups/static?since=1`, { expectsFailedRequests: true });
  const entries = page.locator(".history > li");
  await shows(entries, /Member replaced: pod-0.*took the place of pod-0/);
  await shows(entries, /Member fenced: pod-0.*has its instance id/);
  assert.deepEqual(await card(page, "Timeline").locator(".member").allTextContents(), ["pod-0"]);

  await second.leave("done");
  assert.equal(await new Member(kohort, "static", "operator").commit("orders", 0, 1), 0);
  await admin.deleteTopics({ topics: ["brief"] });
  await shows(entries, /Offsets reset: operator.*orders 0: 4 → 1/);
  await shows(entries, "Offsets deleted: 1 offset, with the topic");
  await admin.deleteGroups(["static"]);
  await page.getByText("This group no longer exists").waitFor();
  await shows(entries, "Group deleted: by kafkajs");
});

test("a self-assigned group has lag, and no findings or members", async (t) => {
  const page = await open(t, `${kohort.url}/#/groups/flink`);
  await shows(card(page, "Findings"), "No findings");
  await shows(page.locator(".figures div"), /^Lag in records1$/);
  assert.equal(await card(page, "Members").count(), 0);
});

test("topics lead to their latest records", async (t) => {
  const page = await open(t, kohort.url);
  await page.getByRole("link", { name: "Topics" }).click();
  await page.getByRole("link", { name: "orders", exact: true }).and(page.locator('[href^="#/topics"]')).click();
  const records = card(page, "Latest records").locator("tbody tr");
  await shows(records, "key-4value-4");
  assert.equal(await records.count(), 6);
  assert.equal(await card(page, "Partitions").locator("tbody tr").count(), 3);
  await page.getByLabel("Partition", { exact: true }).fill("1");
  await records.nth(1).waitFor({ state: "detached" });
  await shows(records, "value-5");
  await page.goto(`${kohort.url}/#/topics/unused`);
  await page.getByText("No records").waitFor();
});

test("nodes are listed with their roles and listeners", async (t) => {
  const page = await open(t, `${kohort.url}/#/nodes`);
  await shows(page.locator("tbody tr"), new RegExp(`Up.*Broker.*:${kohort.bootstrap.split(":")[1]}`));
});

test("what does not exist says so", async (t) => {
  const page = await open(t, kohort.url, { expectsFailedRequests: true });
  for (const [hash, kind] of Object.entries({ "groups/100%": "group", "topics/none": "topic", constructor: "page" })) {
    await page.goto(`${kohort.url}/#/${hash}`);
    await page.getByText(`There is no such ${kind}`).waitFor();
  }
});

test("the page follows the colour scheme, and fits a phone", async (t) => {
  const page = await open(t, `${kohort.url}/#/groups/billing`, { viewport: { width: 375, height: 700 } });
  await card(page, "Offsets").waitFor();
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  assert.ok((await red()) > 200);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.ok((await red()) < 50);
});

test("the keyboard alone reaches a group, its rebalances and their moves", async (t) => {
  const member = await settle(new Member(kohort, "typed", "typist"), "orders", [0], "the first");
  await member.leave("the second");
  const page = await open(t, kohort.url);
  /** @param {string} selector */
  const tabTo = async (selector) => {
    for (let presses = 0; !(await page.locator(`${selector}:focus`).count()); presses++) {
      assert.ok(presses < 30, `Tab does not reach ${selector}`);
      await page.keyboard.press("Tab");
    }
  };
  await page.getByRole("searchbox").waitFor();
  await page.keyboard.type("/typed");
  await shows(page.locator("tbody tr").first(), "typed");
  await tabTo("tbody a");
  await page.keyboard.press("Enter");
  await shows(card(page, "History"), "the second");
  await tabTo(".pin");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("Enter");
  await shows(page.locator(".history > li:focus"), "the first");
  await tabTo("summary");
  await page.keyboard.press("Enter");
  await shows(page.locator("details[open]"), "nobody → typist");
});
