// A PostgreSQL server of its own on loopback, from Debian's package or from the folder that POSTGRES_BIN names.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import pg from "pg";
import { listen } from "../support/api.js";

const DEBIAN = "/usr/lib/postgresql";

export async function startPostgres() {
  const bin = process.env.POSTGRES_BIN ?? join(DEBIAN, readdirSync(DEBIAN).sort().at(-1), "bin");
  const folder = mkdtempSync(join(tmpdir(), "toolloop-postgres-"));
  const data = join(folder, "data");
  const asUser = process.getuid() === 0 ? ["runuser", "-u", "nobody", "--"] : []; // it refuses to run as root
  function run(program, ...args) {
    const [command, ...words] = [...asUser, join(bin, program), "-D", data, ...args];
    execFileSync(command, words, { cwd: folder, stdio: "ignore", env: { PATH: `${process.env.PATH}:/usr/sbin` } });
  }
  const free = await listen();
  const { port } = new URL(free.url);
  free.close();
  const start = () =>
    run("pg_ctl", "start", "-l", "log", "-o", `-p ${port} -k ${folder} -c listen_addresses=127.0.0.1`);
  const stop = () => run("pg_ctl", "stop", "-m", "immediate");
  chmodSync(folder, 0o777);
  run("initdb", "-U", "app", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync");
  start();
  function close() {
    stop();
    rmSync(folder, { recursive: true });
  }

  let made = 0;
  const urlOf = (name) => `postgres://app:made-up-Zq8xW2mK9pL4@127.0.0.1:${port}/${name}`;
  async function newDatabase() {
    const name = `test_${++made}`;
    await query(urlOf("postgres"), `CREATE DATABASE ${name}`);
    return urlOf(name);
  }
  return { start, stop, close, newDatabase };
}

export async function query(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}
