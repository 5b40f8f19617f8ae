// A report in JUnit's XML, which CI systems show.
import { printable } from "./format.ts";
import { markup } from "./html/markup.ts";

export interface TestCase {
  name: string;
  /** What went wrong, if anything. Its first line is the message. */
  failure?: string;
}

/** XML 1.0 has no way to write a control character, so those become visible escapes first. */
const legal = (text: string): string => printable(text.toWellFormed()).replace(/[\ufffe\uffff]/g, "");

export function junit(suite: string, cases: TestCase[]): string {
  const lines = cases.map(({ name, failure }) => {
    const detail = failure && markup`<failure message="${legal(failure.split("\n")[0])}">${legal(failure)}</failure>`;
    return markup`  <testcase classname="${suite}" name="${legal(name)}">${detail}</testcase>\n`;
  });
  const failures = cases.filter(({ failure }) => failure).length;
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="${suite}" tests="${cases.length}" failures="${failures}">\n${lines}</testsuite></testsuites>\n`
    .source;
}
