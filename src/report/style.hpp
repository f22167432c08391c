// The report's style sheet.
#pragma once

namespace lungo::report {

constexpr const char* kStyle = R"css(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1d2430; --faint: #626c7a;
        --rule: #e2e5ea; --right: #17803d; --wrong: #d12f2f }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171c; --card: #1e232b; --ink: #e4e8ee; --faint: #9aa4b2; --rule: #333a45;
          --right: #5ccb83; --wrong: #ff7b72 }
}
body { margin: 0 auto; padding: 24px; max-width: 1160px; background: var(--page); color: var(--ink);
       font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 26px }
h2 { margin: 30px 0 10px; font-size: 18px }
p { margin: 4px 0 0 }
.note { color: var(--faint); font-weight: normal }
.card { margin: 0; padding: 12px 14px; background: var(--card); border: 1px solid var(--rule);
        border-radius: 8px; overflow-x: auto }
figcaption { margin-bottom: 6px }
.columns, .stack, .thumbnails, .pair, .tiles { display: grid; gap: 12px; align-items: start }
.columns { grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)) }
.lead { margin: -4px 0 10px; color: var(--faint) }
.columns + .columns, .finding, details.card { margin-top: 12px }
.thumbnails { grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)) }
.thumbnails img { height: 112px; object-fit: contain; image-rendering: pixelated }
.pair { grid-template-columns: 1fr 1fr }
.tiles { grid-template-columns: repeat(auto-fit, minmax(160px, 1fr)); margin-top: 16px;
         align-items: stretch }
.tiles b { display: block; font-size: 22px }
img, svg { display: block; width: 100% }
.right .verdict { color: var(--right) }
.wrong .verdict { color: var(--wrong) }
.wrong { border-color: var(--wrong) }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 13px }
th { color: var(--faint); font-weight: normal }
th, td { padding: 3px 6px; border-bottom: 1px solid var(--rule) }
.text { text-align: left }
.number { text-align: right; white-space: nowrap }
.bar { display: inline-block; width: 48px; height: 8px; margin-left: 8px; background: var(--rule) }
.bar span { display: block; height: 100%; background: #2f74d0 }
summary { cursor: pointer }
svg text { fill: var(--faint); font-size: 12px }
svg text:not([text-anchor]) { text-anchor: middle }
.matrix { width: auto; overflow-wrap: normal }
.matrix td, .matrix th:not(.text) { min-width: 44px; padding: 8px 6px; text-align: center }
.thumbnails .picture { height: 150px }
.picture rect { fill: none; stroke: currentColor; stroke-width: 2; vector-effect: non-scaling-stroke;
                pointer-events: all }
.picture text { fill: currentColor; stroke: #000; paint-order: stroke; font-weight: bold }
.picture .label { color: #ffb020 }
.picture rect.label { stroke-dasharray: 5 4 }
.picture .false { color: #ff5a5a }
.picture .found { color: #2fd07a; stroke-width: 1 }
.grid { stroke: var(--rule) }
.line { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linejoin: round;
        stroke-linecap: round }
.fault { stroke: var(--wrong); stroke-width: 3 }
circle { fill: currentColor }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; font-size: 13px }
table + .legend { margin-top: 10px }
.legend i { display: inline-block; width: 14px; height: 4px; margin: 0 6px 3px 0;
            background: currentColor }
.colour0 { color: #2f74d0 } .colour1 { color: #e8821e } .colour2 { color: #25a06b }
.colour3 { color: #cf4d8f } .colour4 { color: #8a63d2 } .colour5 { color: #1fb1c7 }
.colour6 { color: #a9762f } .colour7 { color: #858d99 }
)css";

}  // namespace lungo::report
