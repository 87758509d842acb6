// Real nodes, a proxy in front of them that can fail, and a browser.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const ROOT = path.resolve(import.meta.dirname, "../../..");
const BINARY = process.env.BINARY ?? path.join(ROOT, "target/release/wayahead");
export const DATA = process.env.REAL_DATA ?? path.join(ROOT, "../shared/data");
export const TOKEN = "a-token-for-the-page-test";
export const runProgram = promisify(execFile);

export class Nodes {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), "wayahead-page-"));
  processes = [];
  addresses = [];

  /** A node that starts again has the same ports. */
  async start(number) {
    const running = path.join(this.folder, `n${number}/node.json`);
    fs.rmSync(running, { force: true });
    const { http = "127.0.0.1:0", listen = ["127.0.0.1:0"] } = this.addresses[number] ?? {};
    const join = number > 0 ? ["--join", this.addresses[0].listen[0]] : [];
    const flags = `node --with-parent --name n${number} --data-dir n${number} --http ${http} --listen ${listen[0]} --replicas 1 --expect-nodes 3`;
    const how = { cwd: this.folder, env: { WAYAHEAD_TOKENS__ADMIN: TOKEN }, stdio: ["pipe", "ignore", "ignore"] };
    const node = spawn(BINARY, [...flags.split(" "), ...join], how);
    this.processes[number] = node;
    while (!fs.existsSync(running) && node.exitCode === null) await sleep(20);
    this.addresses[number] = JSON.parse(fs.readFileSync(running));
  }

  async kill(number) {
    if (this.processes[number].kill("SIGKILL")) await once(this.processes[number], "exit");
  }

  async run(...words) {
    const env = { WAYAHEAD_NODE: this.addresses[0].http, WAYAHEAD_TOKEN: TOKEN };
    const { stdout } = await runProgram(BINARY, words, { cwd: this.folder, env });
    return stdout;
  }

  async post(route, body, method = "POST") {
    const response = await fetch(`http://${this.addresses[0].http}${route}?token=${TOKEN}`, { method, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
  }

  async close() {
    await Promise.all(this.processes.map((_, number) => this.kill(number)));
    fs.rmSync(this.folder, { recursive: true });
  }
}

export class Proxy {
  /** A status to answer with, "hang", or null. */
  fault = null;
  /** Requests whose URL has this text are answered late. */
  slow = null;
  open = new Set();

  async start(target) {
    this.server = http.createServer((request, response) => this.pass(target, request, response)).listen(0, "127.0.0.1");
    await once(this.server, "listening");
    this.url = `http://127.0.0.1:${this.server.address().port}/`;
  }

  /** Open streams end with any fault but a hang, in which they fall silent. */
  fail(fault) {
    this.fault = fault;
    for (const { answer, response } of this.open) {
      answer.unpipe(response);
      if (fault !== "hang") response.destroy();
    }
  }

  async pass(target, request, response) {
    if (this.fault === "hang") return;
    if (this.fault) {
      const problem = JSON.stringify({ code: "unavailable", detail: "a node is catching up" });
      return response.writeHead(this.fault).end(this.fault === 504 ? "<h1>Gateway Timeout</h1>" : problem);
    }
    if (this.slow && request.url.includes(this.slow)) await sleep(700);
    const onward = http.request(`http://${target}${request.url}`, { method: request.method, headers: request.headers, agent: false }, (answer) => {
      const passing = { answer, response };
      this.open.add(passing);
      response.on("close", () => this.open.delete(passing));
      answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    response.on("close", () => onward.destroy());
    request.pipe(onward.on("error", () => response.destroy()));
  }

  close() {
    this.server?.close();
    this.server?.closeAllConnections();
  }
}

/** With WEB_SOURCES, the page's files come from that folder, so that an edit needs no build. */
export async function openBrowser() {
  const args = ["--disable-background-networking", "--disable-quic"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args, chromiumSandbox: process.getuid() !== 0 });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: "en-US", timezoneId: "America/Los_Angeles" });
  page.setDefaultTimeout(20_000);
  const sources = process.env.WEB_SOURCES;
  if (sources) {
    const file = (url) => path.join(sources, path.basename(url.pathname) || "index.html");
    await page.route((url) => fs.existsSync(file(url)), (route) => route.fulfill({ path: file(new URL(route.request().url())) }));
  }
  return { browser, page };
}
