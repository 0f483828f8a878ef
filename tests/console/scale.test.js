// A page stays small however much the broker holds, and all of it can still be found.

import assert from "node:assert/strict";
import { test } from "node:test";
import { card, open, shows } from "./support/browser.js";
import { serve } from "./support/kohort.js";
import { Member, assignment } from "./support/wire.js";

const MOST_ELEMENTS = 3000;

/** @param {number} length */
const upTo = (length) => [...Array(length).keys()];

test("10,000 groups", async (t) => {
  const kohort = await serve(["orders:1"]);
  const page = await open(t, `${kohort.url}/#/nodes`);
  const commitHundred = async (/** @type {number} */ hundred) => {
    const client = new Member(kohort, "", "client");
    for (const at of upTo(100)) assert.equal(await client.commit("orders", 0, 0, `group-${hundred * 100 + at}`), 0);
  };
  await Promise.all(upTo(100).map(commitHundred));

  await page.getByRole("link", { name: "Groups" }).click();
  await page.getByText("1–50 of 10,000").waitFor();
  assert.ok((await page.locator("*").count()) < MOST_ELEMENTS);
  await page.getByRole("button", { name: "Next" }).click();
  await page.getByText("51–100 of 10,000").waitFor();
  await page.getByRole("searchbox").fill("group-9999");
  await shows(page.locator("tbody tr").first(), "group-9999");
});

test("a group of 1,000 members and 10,000 partitions", async (t) => {
  const kohort = await serve(["wide:10000"]);
  const page = await open(t, `${kohort.url}/#/nodes`);
  const members = upTo(1000).map((at) => new Member(kohort, "large", `worker-${at}`));
  const [leader, ...others] = members;
  await leader.join("wide");
  // The rebalance waits for the leader, which joins again once all the others are in.
  const joined = Promise.all(others.map((member) => member.join("wide")));
  await page.goto(`${kohort.url}/#/groups/large`);
  await shows(page.locator(".figures div"), "Members1,000");
  await Promise.all([leader.join("wide"), joined]);
  const share = (/** @type {number} */ at) => upTo(10).map((number) => at * 10 + number);
  await leader.sync(members.map((member, at) => [member, assignment("wide", share(at))]));

  await shows(page.locator(".figures div"), "Coverage100%");
  assert.ok((await page.locator("*").count()) < MOST_ELEMENTS);
  // The history names only some of those who joined, yet none was there before the group.
  assert.equal(await page.locator('.stay[style*="--from: 0.00"]').count(), 0);
  await page.getByRole("searchbox").fill("worker-999");
  await shows(card(page, "Members"), "wide 9990–9999");
  assert.deepEqual(await card(page, "Partition map").locator(".cell b").allTextContents(), share(999).map(String));
  await shows(card(page, "Timeline"), "worker-999");
});
