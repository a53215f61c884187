// Sets up the tabs that this command has.

import { get } from "./api.js";
import { Banner } from "./banner.js";
import { $, el, notify } from "./dom.js";
import { Link } from "./link.js";
import { LiveTab } from "./live.js";
import { ProgressTab } from "./progress.js";
import { ReviewTab } from "./review.js";
import { TeachTab } from "./teach.js";

const REFRESH_MS = 2000;
const about = await get("about");
const tabs = {};
let link, banner, current, hasEnded, isRefreshing, lastError;

if (about.is_live) {
  link = new Link(about, (view) => {
    banner.show(view);
    hasEnded = Boolean(view?.ended);
    $("live").classList.toggle("stale", !view || hasEnded);
    if (view && !hasEnded) tabs[current].show?.(view);
  });
  banner = new Banner(about, link);
  if (about.command === "teach") tabs.teach = new TeachTab(about, link);
  else tabs.live = new LiveTab(about, link);
}
if (about.run && about.command !== "record") tabs.progress = new ProgressTab(about);
if (about.run) tabs.review = new ReviewTab();

async function refresh() {
  if (hasEnded || isRefreshing || document.hidden) return;
  const name = current;
  isRefreshing = true;
  try {
    await tabs[name].refresh?.();
    lastError = null;
  } catch (error) {
    if (lastError !== (lastError = error.message)) notify(lastError);
  }
  isRefreshing = false;
  if (name !== current) refresh();
}

function open(name) {
  current = name;
  history.replaceState(null, "", `${location.pathname}${location.search}#${name}`);
  for (const other of Object.keys(tabs)) {
    $(other).hidden = other !== name;
    $(`tab-${other}`).ariaSelected = other === name;
  }
  if (link) {
    link.isDriving = "show" in tabs[name];
    link.letGo();
  }
  refresh();
}

// A clicked button would keep the focus, and be pressed again by a key that was meant for the arm.
addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
document.title = `${about.command} · ${about.task} · robot-rl`;
$("command").textContent = about.command;
$("subject").textContent = [about.command !== "teach" && about.task, `rig ${about.rig}`, about.run].filter(Boolean).join(" · ");
$("tabs").append(...Object.keys(tabs).map((name) =>
  el("button", { id: `tab-${name}`, role: "tab", onclick: () => open(name) }, name[0].toUpperCase() + name.slice(1))));
open(Object.keys(tabs).find((name) => `#${name}` === location.hash) ?? Object.keys(tabs)[0]);
setInterval(refresh, REFRESH_MS);
