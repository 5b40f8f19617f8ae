// The SQLite database that the orders, customers and refunds servers share.
import { DatabaseSync } from "#sqlite";
import envPaths from "env-paths";
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";

export type Shop = InstanceType<typeof DatabaseSync>;

/** Marks a file as ours, so that tables are never added to someone else's database. */
const APPLICATION_ID = 0x746c6f70;

/** Each takes the database from one version to the next. Add to the end, and never edit one. */
const MIGRATIONS = [
  `
  CREATE TABLE customers (id TEXT PRIMARY KEY COLLATE NOCASE, name TEXT NOT NULL, email TEXT NOT NULL, city TEXT NOT NULL);
  CREATE TABLE orders (
    id TEXT PRIMARY KEY COLLATE NOCASE,
    customer_id TEXT NOT NULL COLLATE NOCASE REFERENCES customers,
    product TEXT NOT NULL,
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    price REAL NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('pending', 'processing', 'shipped', 'cancelled'))
  );
  CREATE INDEX orders_by_customer ON orders (customer_id);
  INSERT INTO customers VALUES
    ('C1', 'Harbour Books', 'orders@harbour.example', 'Lisbon'),
    ('C2', 'Alpine Cycles', 'office@alpine.example', 'Zürich'),
    ('C3', 'Maple Studio', 'hello@maple.example', 'Toronto');
  INSERT INTO orders VALUES
    ('O1', 'C1', 'Laptop', 1, 1200, 'shipped'),
    ('O2', 'C1', 'Monitor', 2, 300, 'processing'),
    ('O3', 'C2', 'Keyboard', 3, 80, 'pending'),
    ('O4', 'C2', 'Desk', 1, 450, 'shipped'),
    ('O5', 'C2', 'Chair', 4, 150, 'processing'),
    ('O6', 'C3', 'Tablet', 1, 600, 'pending');
`,
  `
  CREATE TABLE refunds (
    id INTEGER PRIMARY KEY,
    order_id TEXT NOT NULL COLLATE NOCASE REFERENCES orders,
    cents INTEGER NOT NULL CHECK (cents > 0),
    reason TEXT NOT NULL
  );
  CREATE INDEX refunds_by_order ON refunds (order_id);
`,
];

/** Opens the database, and fills it with sample data on first use. */
export function openShop(file = join(envPaths("toolloop", { suffix: "" }).data, "shop.db")): Shop {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const shop = new DatabaseSync(file);
    shop.exec("PRAGMA busy_timeout = 10000");
    migrate(shop);
    return shop;
  } catch (error) {
    throw new Error(`Cannot open ${file}: ${(error as Error).message}. --db names another file.`, { cause: error });
  }
}

function migrate(shop: Shop): void {
  const read = (sql: string) => Number(Object.values(shop.prepare(sql).get()!)[0]);
  // Two servers may start at once. The second waits here, and then finds the work done.
  shop.exec("BEGIN IMMEDIATE");
  const version = read("PRAGMA user_version");
  const ours = read("PRAGMA application_id") === APPLICATION_ID;
  if (!ours && read("SELECT count(*) FROM sqlite_schema")) throw new Error("it is another program's database");
  if (version > MIGRATIONS.length) throw new Error("it is from a newer toolloop");
  for (const [done, migration] of MIGRATIONS.entries()) {
    if (done >= version) {
      shop.exec(`${migration}; PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${done + 1}`);
    }
  }
  shop.exec("COMMIT");
}
