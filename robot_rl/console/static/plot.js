// Plots, by uPlot, in the page's colours.

const colours = {}; // Asking for a style makes the browser recompute the page's.
export const colour = (name) => (colours[name] ??= getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));

export function axis(options) {
  const line = { stroke: colour("line"), width: 1 };
  return { stroke: colour("quiet"), grid: line, ticks: line, font: "12px system-ui", labelFont: "12px system-ui", ...options };
}

/** Makes a plot that follows the width of `holder`. */
export function plot(holder, height, options) {
  const chart = new uPlot({ width: holder.clientWidth || 400, height, ...options }, options.series.map(() => []), holder);
  new ResizeObserver(() => holder.clientWidth && chart.setSize({ width: holder.clientWidth, height })).observe(holder);
  return chart;
}
