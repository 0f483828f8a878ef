// Headless Chromium, watched for what no page may do.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before } from "node:test";
import { chromium } from "playwright-core";

/** @import { Browser, Locator, Page } from "playwright-core" */

/** For a machine that is starved. Nothing waits this long unless it fails. */
const PATIENCE_MS = 120_000;
const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
/** Chromium logs every request that fails, whether or not the page handles it. */
const FAILED_REQUEST = /^Failed to load resource/;

/** @type {Browser} */
let browser;
before(async () => {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "put chromium on the PATH, or set CHROMIUM");
  browser = await chromium.launch({ executablePath, args: FLAGS });
});
after(() => browser?.close());

/**
 * Opens a page. Its test fails on an error in the console, a dialog, or a request outside the page's own path.
 * @param {import("node:test").TestContext} test
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions & { expectsFailedRequests?: boolean }} [options]
 */
export async function open(test, url, { expectsFailedRequests, ...options } = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on("request", (it) => it.url().startsWith(new URL(".", url).href) || faults.push(`a request: ${it.url()}`));
  page.on("console", (message) => {
    const isExpected = expectsFailedRequests && FAILED_REQUEST.test(message.text());
    if (message.type() === "error" && !isExpected) faults.push(`${message.text()} at ${message.location().url}`);
  });
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/**
 * @param {Page} page
 * @param {string} name
 */
export function card(page, name) {
  return page.getByRole("region", { name, exact: true });
}

/**
 * Waits until one of the elements has the text.
 * @param {Locator} locator
 * @param {string | RegExp} text
 */
export function shows(locator, text) {
  return locator.filter({ hasText: text }).first().waitFor();
}

/**
 * Waits until the page has asked twice more for its data, and so has drawn the first answer.
 * @param {Page} page
 */
export async function updates(page) {
  const { pathname } = new URL((await page.waitForRequest(/\/api\//)).url());
  await page.waitForRequest((request) => new URL(request.url()).pathname === pathname);
}
