// What a batch reads and writes: rows as spreadsheets save them, and output that loses nothing.
import { parse } from "csv-parse/sync";
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { lstatSync, symlinkSync } from "node:fs";
import { refunds, say } from "./support/api.js";
import { DESK, jsonLines, posix, scenario } from "./support/sandbox.js";

const batch = (output, ...flags) => ["batch", ...DESK, "--input", "in.csv", "--output", output, ...flags];

function desk(box, frontMatter = "") {
  box.desk(`prompt: "Refund {{order}}"\nrules: [{ allow: "*refund", when: input.dollars < 100 }]\n${frontMatter}`);
  box.replies(({ prompt }) => refunds(prompt.endsWith("big") ? 450 : 1));
}

scenario("saving the file from a spreadsheet refunds nobody again, and twins both run", async (box) => {
  desk(box);
  box.write("in.csv", "order,date\nO1,2027-01-03\nO2,2027-01-03\nO2,2027-01-04");
  await box.exits(0, batch("out.jsonl"));
  box.write("in.csv", '\ufeffDate;Order;Checked\r\n04.01.2027;"O2";x\r\n03.01.2027;O2;\r\n03.01.2027;O1;\r\n');
  await box.exits(0, batch("out.jsonl"));
  assert.deepEqual([box.paid.length, jsonLines(box.read("out.jsonl")).length], [3, 3]);
});

scenario("a line inside a cell is never taken for the header, and a workbook is named as one", async (box) => {
  desk(box);
  box.write("in.csv", 'order,note\nO1,"See this:\norder,note,more\nO9,x,y"\nO2,');
  await box.exits(0, batch("out.jsonl"));
  assert.deepEqual(box.api.requests.filter(({ step }) => !step).map(({ prompt }) => prompt).sort(), [
    "Refund O1",
    "Refund O2",
  ]);
  box.write("in.csv", Buffer.from("504b030414000600ff", "hex"));
  assert.match((await box.exits(2, batch("other.jsonl"))).stderr, /workbook.*\.xlsx/);
});

scenario("a row that leaves the input stays in the output, and can still be approved", async (box) => {
  desk(box);
  box.write("in.csv", "order\nO1\nbig");
  await box.exits(5, batch("out.jsonl", "--id-field", "order"));
  box.write("in.csv", "order\nO3");
  await box.exits(5, batch("out.jsonl", "--id-field", "order"));
  assert.deepEqual(jsonLines(box.read("out.jsonl")).map(({ id }) => id), ["O3", "O1", "big"]);
  await box.exits(0, batch("out.jsonl", "--id-field", "order", "--approve"));
  assert.deepEqual(box.paid.sort(), [1, 1, 450]);
});

scenario(
  "prune keeps what an unfinished row needs, and a row whose record is lost is not started again",
  async (box) => {
    desk(box);
    box.write("in.csv", "order\nO1");
    box.replies(refunds(1), refunds(2));
    await box.exits(1, batch("out.jsonl", "--max-steps", "1"));
    assert.equal((await box.exits(0, ["logs", "prune", "--older-than", "0s", "--json"])).json().kept.length, 1);
    box.remove("logs");
    assert.match((await box.exits(1, batch("out.jsonl"))).stderr, /its record is not in/);
    assert.deepEqual(box.paid, [1]);
  },
);

scenario("the output goes through a link or a FIFO, and never over the input", async (box) => {
  desk(box);
  box.write("in.csv", "order\nO1");
  symlinkSync("real.jsonl", box.path("link.jsonl"));
  await box.exits(0, batch("link.jsonl"));
  assert.ok(lstatSync(box.path("link.jsonl")).isSymbolicLink() && box.read("real.jsonl"));
  assert.match((await box.shell(0, 'mkfifo pipe; cat pipe & "$@"; wait', batch("pipe"))).stdout, /"subtype":"success"/);

  symlinkSync("in.csv", box.path("same.csv"));
  await box.exits(2, batch("same.csv"));
  box.write("x.tmp", "order\nO1");
  await box.exits(0, batch("x", "--input", "x.tmp"));
  assert.deepEqual([box.read("in.csv"), box.read("x.tmp")], ["order\nO1", "order\nO1"]);
}, { when: posix });

scenario("CSV output has the input's columns and the schema's fields, and nothing in it is a formula", async (box) => {
  desk(
    box,
    "output: { type: object, properties: { reply: { type: string }, dollars: { type: number }, order: { type: string } } }",
  );
  box.write("in.csv", 'order;note;amount\nO1;"@Müller; two\nlines";-5,50');
  box.replies([say(JSON.stringify({ reply: '=HYPERLINK("http://shop.example")', dollars: -2.5, order: "+1" }))]);
  await box.exits(0, batch("out.csv"));
  const text = box.read("out.csv");
  const [{ cost_usd, session_id: _, ...row }] = parse(text, { bom: true, columns: true, delimiter: ";" });
  assert.ok(text.startsWith("\ufeff") && text.endsWith("\r\n") && cost_usd);
  assert.deepEqual(row, {
    ...{ order: "O1", note: "'@Müller; two\nlines", amount: "-5,50" },
    ...{ reply: `'=HYPERLINK("http://shop.example")`, dollars: "-2,5", order_2: "'+1", outcome: "success", error: "" },
  });
});
