#include "eval/report_parts.h"

namespace stoker::report {

std::string_view style() {
    return R"css(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1b2230; --dim: #626c7d; --line: #e3e6eb;
  --main: 37,99,235; --good: 16,170,110; --bad: 232,56,79; --miss: 245,170,20 }
@media (prefers-color-scheme: dark) {
  :root { --page: #11141a; --card: #1a1f28; --ink: #e6e9ef; --dim: #98a2b3; --line: #2c333f; --main: 96,150,255 } }
* { box-sizing: border-box }
body { max-width: 1200px; margin: 0 auto; padding: 32px 20px; background: var(--page); color: var(--ink);
  font: 14px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere;
  print-color-adjust: exact }
h1 { margin: 0; font-size: 26px } h2 { margin: 0; font-size: 17px }
header p, h2 + p, small, figcaption span { color: var(--dim) } header p, h2 + p { margin: 2px 0 14px }
section, .tiles div { background: var(--card); border: 1px solid var(--line); border-radius: 10px }
section { margin-top: 16px; padding: 18px 22px; min-width: 0 }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); gap: 16px }
.tiles div { padding: 14px 18px } .tiles b { display: block; font-size: 28px; line-height: 1.3 }
.tiles div:first-child b { color: rgb(var(--main)) }
.pair, .gallery { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 0 16px }
.good { --own: var(--good) } .bad { --own: var(--bad) } .miss { --own: var(--miss) }
i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 3px; background: rgb(var(--own)) }
.scroll { overflow-x: auto } table { border-collapse: collapse }
.list { width: 100%; overflow-wrap: normal } .list th { color: var(--dim); font-weight: 500 }
.list td, .list th { padding: 5px 10px; border-bottom: 1px solid var(--line); text-align: right }
.list tr:last-child td { border: 0 } .list tr > :first-child, .list .left { text-align: left }
.list td:first-child { max-width: 260px; overflow-wrap: break-word }
.bar { width: 100%; min-width: 90px; height: 8px; border-radius: 4px; background: var(--line) }
.bar div { height: 8px; border-radius: 4px; background: rgb(var(--own, var(--main))) }
.plot { display: block; width: 100% } .plot text { fill: var(--dim); font-size: 12px }
.plot polyline { fill: none; stroke-linejoin: round } .grid { stroke: var(--line) }
.marker { stroke: var(--dim); stroke-dasharray: 4 4 }
.spark { display: block; width: 80px; background: var(--page) } .spark polygon { fill: rgba(var(--main), .55) }
.legend { margin: 8px 0 0; text-align: center } .legend span { display: inline-block; margin: 0 8px }
.chips span { display: inline-block; margin: 0 6px 6px 0; padding: 2px 10px; border-radius: 12px; background: var(--page) }
.matrix { margin: auto; overflow-wrap: normal } .matrix th { font-weight: 400; padding: 0 }
.matrix th bdi { display: block; max-inline-size: 11em; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.matrix [scope=row] { padding-right: 8px; text-align: right }
.matrix [scope=col] { padding-bottom: 8px; vertical-align: bottom }
.matrix [scope=col] bdi { margin: 0 auto; writing-mode: vertical-rl; transform: rotate(180deg) }
.matrix th ~ td { min-width: 60px; height: 48px; padding: 0; border: 1px solid var(--line); text-align: center }
.dense { font-size: 10px; line-height: 1 } .dense th ~ td { min-width: 16px; height: 16px; font-size: 9px }
label { margin: 0 16px 0 4px; cursor: pointer }
.gallery { grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)) }
figure { display: flex; flex-direction: column; margin: 16px 0 0; overflow: hidden; border-radius: 8px;
  background: var(--page); break-inside: avoid }
figcaption { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 12px; padding: 8px 12px }
.photo { position: relative; margin: auto; overflow: hidden } .photo img { display: block; width: 100% }
.unreadable { margin: auto; padding: 40px 20px; color: rgb(var(--bad)) }
.box { position: absolute; border: 2px solid rgb(var(--own)); box-shadow: 0 0 0 1px #0005 }
.box.miss { border-style: dashed } .box:hover { background: rgba(var(--own), .25) }
.box bdi { position: absolute; top: 0; left: 0; max-width: 100%; padding: 0 3px; overflow: hidden; white-space: nowrap;
  background: rgb(var(--own)); color: #fff; font-size: 11px; line-height: 14px; pointer-events: none }
.box.miss bdi { top: auto; bottom: 0; color: #000 } .box:hover bdi { z-index: 1; max-width: none }
.narrow:not(:hover) bdi, #names:not(:checked) ~ div .box:not(:hover) bdi, #good:not(:checked) ~ div .good,
#bad:not(:checked) ~ div .bad, #miss:not(:checked) ~ div .miss { display: none }
)css";
}

}  // namespace stoker::report
