export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f7f6f3, #15161a); --card: light-dark(#fff, #1e2026); --sunk: light-dark(#f3f2ee, #17181d);
  --ink: light-dark(#1f2126, #e6e6ea); --soft: light-dark(#63666f, #9b9ea9); --rule: light-dark(#e3e1db, #2f323b);
  --model: light-dark(#5560d4, #8f99ff); --read: light-dark(#17806d, #4cc7ae); --write: light-dark(#a85f08, #f0ad4e);
  --bad: light-dark(#c2352e, #ff8079); --tint: light-dark(#eef0fd, #262a44);
  --mono: 12.5px/1.5 ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.55 Inter, system-ui, sans-serif; }
:focus-visible { outline: 2px solid var(--model); outline-offset: 1px; border-radius: 4px; }
header, .columns { max-width: 1280px; margin: 0 auto; padding: 0 24px; }
header { padding-top: 24px; }
h1 { margin: 4px 0 16px; font-size: 21px; line-height: 1.3; font-weight: 600; overflow-wrap: anywhere; }
h2, dt { margin: 0; font-size: 11px; font-weight: 600; letter-spacing: .06em; text-transform: uppercase; color: var(--soft); }
.soft { color: var(--soft); font-size: 12.5px; }
.about { overflow-wrap: anywhere; }
.summary { margin-bottom: 20px; padding: 14px 18px; }
.summary > p { margin-bottom: 0; }
.totals { display: flex; flex-wrap: wrap; gap: 12px 40px; margin: 0; }
a { color: inherit; }
.totals dd { margin: 0; font-size: 17px; font-weight: 600; font-variant-numeric: tabular-nums; }
.summary, .columns > nav, .cycle, .card { background: var(--card); border: 1px solid var(--rule); border-radius: 10px; }
.columns { display: grid; grid-template-columns: 370px minmax(0, 1fr); gap: 20px; align-items: start; padding-bottom: 60px; }
.columns > nav { position: sticky; top: 16px; max-height: calc(100vh - 32px); overflow: auto; padding: 14px; }
button { padding: 6px 14px; font: inherit; color: inherit; background: var(--card); border: 1px solid var(--rule); border-radius: 6px; cursor: pointer; }
input, select, textarea { width: 100%; padding: 7px 10px; font: inherit; color: inherit; background: var(--sunk); border: 1px solid var(--rule); border-radius: 6px; }
output { display: block; min-height: 14px; }
.legend { display: flex; gap: 12px; margin: 4px 0 8px; }
.legend i { display: inline-block; width: 8px; height: 8px; margin-right: 4px; border-radius: 2px; background: currentColor; }
.row { display: grid; grid-template-columns: 26px 1fr 56px; gap: 6px; align-items: center; padding: 3px 4px; color: var(--soft);
  font-size: 12px; font-variant-numeric: tabular-nums; text-decoration: none; border-radius: 4px; }
.row:hover { background: var(--sunk); }
.row > :last-child { text-align: right; }
.track { display: block; position: relative; height: 14px; }
.track i { position: absolute; top: 1px; height: 12px; min-width: 2px; border-radius: 2px; background: currentColor; }
.model { color: var(--model); } .read, .good { color: var(--read); } .write, .remark { color: var(--write); } .bad { color: var(--bad); }
.cycle { margin-bottom: 14px; padding: 14px 18px 10px; content-visibility: auto; contain-intrinsic-size: auto 220px; scroll-margin: 16px; }
.cycle:target { border-color: var(--model); }
.head { display: flex; flex-wrap: wrap; gap: 2px 14px; align-items: baseline; justify-content: space-between; }
p { margin: 8px 0; white-space: pre-wrap; overflow-wrap: anywhere; }
.prompt { padding: 9px 13px; background: var(--tint); border-radius: 8px; font-weight: 500; }
.thinking { padding-left: 11px; color: var(--soft); font-style: italic; border-left: 2px solid var(--rule); }
.remark, p.bad, p.good { font-size: 13px; }
summary { cursor: pointer; }
.call { margin: 6px 0; padding: 6px 11px; border: 1px solid var(--rule); border-radius: 8px; }
.call > details > summary { display: flex; flex-wrap: wrap; gap: 2px 10px; align-items: baseline; }
.call > details > summary::before { content: "▸"; color: var(--soft); }
.call > details[open] > summary::before { content: "▾"; }
.call b, code, pre, .input dd, .input dt { font: var(--mono); }
.call b { max-width: calc(100% - 24px); font-weight: 600; overflow-wrap: anywhere; }
.call code { flex: 1 1 180px; min-width: 0; overflow: hidden; color: var(--soft); text-overflow: ellipsis; white-space: nowrap; }
.call summary > span { font-size: 12px; }
.call small { flex-basis: 100%; padding-left: 17px; font-size: 12.5px; overflow-wrap: anywhere; }
.call h2 { margin-top: 10px; }
.id { font-weight: 400; letter-spacing: 0; text-transform: none; }
.input { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: 4px 14px; margin: 4px 0 8px; padding: 9px 11px;
  background: var(--sunk); border-radius: 6px; }
.input dt { letter-spacing: 0; text-transform: none; overflow-wrap: anywhere; }
.input dd { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; }
.prose h3 { margin: 12px 0 4px; font-size: 15px; }
.prose ul, .prose ol { margin: 6px 0; padding-left: 22px; }
.prose li > p { margin: 2px 0; }
.prose blockquote { margin: 8px 0; padding-left: 11px; border-left: 2px solid var(--rule); }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 14px 5px 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--rule); }
.tabs { display: flex; gap: 22px; max-width: 1280px; margin: 0 auto; padding: 14px 24px 0; }
.tabs a { padding: 8px 0; color: var(--soft); text-decoration: none; border-bottom: 2px solid transparent; }
.tabs a[aria-current] { color: var(--ink); font-weight: 600; border-color: var(--model); }
pre { max-height: 420px; margin: 4px 0 8px; padding: 9px 11px; overflow: auto; background: var(--sunk); border-radius: 6px;
  white-space: pre-wrap; overflow-wrap: anywhere; }
img { max-width: 100%; }
.more { display: flex; flex-wrap: wrap; gap: 0 18px; margin-top: 6px; }
.more > [open] { flex-basis: 100%; min-width: 0; }
::highlight(found) { background: #ffd54a; color: #000; }
@media (max-width: 860px) { .columns { grid-template-columns: minmax(0, 1fr); } .columns > nav { position: static; max-height: 260px; } }
@media (max-width: 520px) { header, .columns, .tabs { padding-inline: 12px; } .cycle, .summary { padding-inline: 12px; } .totals { gap: 10px 22px; } }
`;
