// The admin port's page in Chromium.
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { installTools } from '../../../scripts/tools.mjs';

export const chromiumPath = () => installTools('chromium').path('chromium');

export function launchBrowser(executablePath = chromiumPath()) {
  const quiet = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((it) => `--disable-${it}`);
  return chromium.launch({ executablePath, args: quiet });
}

/** Fails the test if the page throws, breaks its own policy, opens a dialog, or asks another origin for anything. */
export async function openPage(browser, address, viewport = { width: 1280, height: 800 }) {
  const { origin } = new URL(address);
  const page = await browser.newPage({ viewport });
  const mishaps = [];
  page.on('pageerror', (error) => mishaps.push(error.message));
  page.on('dialog', (dialog) => mishaps.push(dialog.message()));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && mishaps.push(line.text()));
  page.on('request', (it) => it.isNavigationRequest() || it.url().startsWith(`${origin}/`) || mishaps.push(it.url()));
  onTestFinished(async () => {
    await page.close();
    expect(mishaps).toEqual([]);
  });
  // The page then refreshes four times a second, and the tests wait that much less.
  await page.addInitScript(() => {
    const { setTimeout: real } = window;
    window.setTimeout = (run, delay) => real(run, delay / 8);
  });
  await page.goto(address);
  await page.waitForSelector('#map > *');
  const texts = (selector) => page.locator(selector).allInnerTexts();
  return {
    page,
    texts,
    names: () => texts('.head .name'),
    async ask(url, headers = '') {
      await page.getByLabel('URL').fill(url);
      await page.getByLabel('Headers').fill(headers);
      await page.getByLabel('URL').press('Enter');
    },
  };
}
