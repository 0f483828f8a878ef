// `kohort demo`, as a newcomer sees it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { card, open, shows } from "./support/browser.js";
import { BINARY, start } from "./support/kohort.js";

test("the demo shows each fault that it promises, and leaves nothing behind", async (t) => {
  const dir = mkdtempSync(join(tmpdir(), "kohort-demo-test-"));
  const demo = await start(["demo", "--port", "0", "--http", "127.0.0.1:0"], { TMPDIR: dir });
  t.after(() => demo.stop().then(() => rmSync(dir, { recursive: true })));
  const page = await open(t, demo.url);
  for (const row of [
    /^billing.*Rebalance storm/,
    /^billing.*Slow member/,
    /^fraud-check.*Stalled partition.*KIP-848/,
    /^ledger.*Unowned partitions/,
    /^emails.*Idle members/,
    /^shipping.*Healthy.*Classic3100%/,
    /^search-index.*Healthy.*KIP-848\)4100%/,
    /^warehouse.*Healthy.*Self-assigned/,
  ]) {
    await shows(page.locator("tbody tr"), row);
  }

  await page.getByRole("link", { name: "billing" }).click();
  await shows(card(page, "Findings"), "billing-4");
  await shows(card(page, "History"), "poll timeout has expired");
  await card(page, "Lag").getByRole("img").nth(1).waitFor();
  // Each return has a new member id, and the same lane.
  const lanes = await card(page, "Timeline").locator(".member").allTextContents();
  assert.deepEqual(lanes, ["billing-1", "billing-2", "billing-3", "billing-4"]);
  await page.close();

  const [why, history, consume] = demo.output.filter((line) => line.startsWith("  kohort "));
  /** @param {string} line */
  const run = (line) => execFileSync(BINARY, line.trim().split(" ").slice(1), { encoding: "utf8" });
  assert.match(run(why), /max\.poll\.interval\.ms/);
  assert.match(run(history), /billing-4/);
  assert.match(run(`${consume} --max-messages 1`), /"order":/);

  assert.equal(readdirSync(dir).length, 1);
  assert.equal(await demo.stop(), 0);
  assert.deepEqual(readdirSync(dir), []);
});
