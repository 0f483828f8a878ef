// How a page keeps up with the broker, and what it does when it cannot.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { before, describe, test } from "node:test";
import { card, open, shows, updates } from "./support/browser.js";
import { produce, serve } from "./support/kohort.js";
import { Member, settle } from "./support/wire.js";

/** @type {import("./support/kohort.js").Kohort} */
let kohort;
before(async () => (kohort = await serve(["orders:30", "notes:1"])));

/**
 * Serves the console under `/kohort/`. While `intercept` is set, it gets the API's requests.
 * @param {import("node:test").TestContext} t
 */
async function behindProxy(t) {
  const proxy = { url: "", intercept: /** @type {import("node:http").RequestListener | null} */ (null) };
  const server = createServer((asked, reply) => {
    if (proxy.intercept && asked.url.includes("/api/")) return proxy.intercept(asked, reply);
    request(kohort.url + asked.url.replace("/kohort", ""), (it) => it.pipe(reply.writeHead(it.statusCode, it.headers)))
      .on("error", () => reply.destroy())
      .end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${server.address().port}/kohort/`;
  return proxy;
}

describe("a live page", { concurrency: true }, () => {
  test("shows a first group, and keeps focus and selection on a row that moves", async (t) => {
    const own = await serve(["orders:1"]);
    const page = await open(t, own.url);
    await page.getByText("No groups yet").waitFor();
    await settle(new Member(own, "a", "client"), "orders", [0]);
    const member = await settle(new Member(own, "b", "client"), "orders", [0]);
    const link = page.getByRole("link", { name: "b", exact: true });
    await link.focus();
    await link.selectText();

    await settle(member, "orders", []);
    await shows(page.locator("tbody tr").first(), /^b.*Critical/);
    const kept = await page.evaluate(() => [document.activeElement.textContent, String(getSelection())]);
    assert.deepEqual(kept, ["b", "b"]);
  });

  test("follows a group's lag, and keeps the scroll and what was opened", async (t) => {
    const member = await settle(new Member(kohort, "lagging", "client"), "orders", [0]);
    await member.commit("orders", 0, 0);
    const page = await open(t, `${kohort.url}/#/groups/lagging`);
    await card(page, "History").locator("summary").click();
    const row = card(page, "Offsets").locator("tbody tr").nth(12);
    await card(page, "Lag").getByRole("img").first().waitFor();
    await row.scrollIntoViewIfNeeded();
    const { y } = await row.boundingBox();

    await produce(kohort, "orders", Array(7).fill({ partition: 0, value: "" }));
    await shows(card(page, "Lag").locator("figcaption"), /^Records7/);
    assert.ok(Math.abs((await row.boundingBox()).y - y) < 2);
    assert.equal(await page.locator("details[open]").count(), 1);
  });

  test("holds records still while one is selected", async (t) => {
    await produce(kohort, "notes", [{ value: "to be copied" }]);
    const page = await open(t, `${kohort.url}/#/topics/notes`);
    await page.getByText("to be copied").selectText();
    await produce(kohort, "notes", Array(50).fill({ value: "newer" }));
    await shows(page.locator(".figures div"), "Records51");
    assert.equal(await page.evaluate(() => String(getSelection())), "to be copied");
    await page.evaluate(() => getSelection().empty());
    await shows(card(page, "Latest records"), "newer");
  });

  test("asks nothing while paused or hidden, or before the last answer", async (t) => {
    const proxy = await behindProxy(t);
    const page = await open(t, `${proxy.url}#/topics`);
    await page.getByRole("searchbox").waitFor();
    await page.clock.install();
    await updates(page);
    // Counted in the page, where no request can be on its way.
    await page.evaluate(() => {
      const real = fetch;
      window.fetch = (...args) => ((window.asked += 1), real(...args));
    });
    /** @param {() => Promise<unknown>} act */
    const requestsAfter = async (act) => {
      await act();
      await page.evaluate(() => (window.asked = 0));
      await page.clock.runFor(12_000);
      return page.evaluate(() => window.asked);
    };
    /** @param {boolean} value */
    const hide = (value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    };
    assert.equal(await requestsAfter(() => page.evaluate(hide, true)), 0);
    await Promise.all([page.waitForRequest(/api/), page.evaluate(hide, false)]);
    assert.equal(await requestsAfter(() => page.getByRole("button", { name: "Pause" }).click()), 0);

    await page.evaluate(() => (window.fetch = () => new Promise(() => (window.asked += 1))));
    await page.getByRole("button", { name: "Resume" }).click();
    await page.waitForFunction(() => window.asked);
    await page.getByRole("searchbox").pressSequentially("notes");
    await page.clock.runFor(12_000);
    assert.equal(await page.evaluate(() => window.asked), 1);
  });

  test("works under a path prefix, and says when it is cut off or refused", async (t) => {
    const proxy = await behindProxy(t);
    const page = await open(t, `${proxy.url}#/topics`, { expectsFailedRequests: true });
    await shows(page.locator("tbody"), "orders");

    proxy.intercept = (_, reply) => reply.destroy();
    await shows(page.getByRole("status"), "Disconnected");
    await shows(page.getByRole("alert"), /does not answer.*as of \d\d:/);
    await shows(page.locator("tbody"), "orders");
    proxy.intercept = (_, reply) => reply.writeHead(403).end('{"error": "no <b>rights</b>"}');
    await shows(page.getByRole("alert"), /not allowed.*no <b>rights<\/b>/);
    proxy.intercept = (_, reply) => reply.writeHead(401).end("<html>");
    await shows(page.getByRole("alert"), "Sign in");

    proxy.intercept = null;
    await page.getByRole("button", { name: "Try again" }).click();
    await shows(page.getByRole("status"), "Live");
    assert.equal(await page.getByRole("alert").textContent(), "");
  });
});
