// Sets up the tabs that this command has.

import { addressed, setAddress } from "./address.js";
import { get } from "./api.js";
import { Banner } from "./banner.js";
import { CompareTab } from "./compare.js";
import { $, el, notify, setText } from "./dom.js";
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
    $("live").classList.toggle("stale", !view);
    if (view?.ended) end(view.ended);
    else if (view) tabs[current].show?.(view);
  });
  banner = new Banner(about, link);
  if (about.command === "teach") tabs.teach = new TeachTab(about, link);
  else tabs.live = new LiveTab(about, link);
}
if (about.compares) tabs.compare = new CompareTab();
if (about.run && about.command !== "record") tabs.progress = new ProgressTab(about, showSubject);
if (about.run) tabs.review = new ReviewTab(showSubject);

/** The server has gone with the command, so nothing that needs it stays on the page. */
function end({ teach }) {
  hasEnded = true;
  $("tabs").hidden = true;
  for (const name of Object.keys(tabs)) $(name).hidden = !teach;
  if (teach) tabs.teach.showSaved(teach);
}

/** A run that holds only imports has no task or rig of its own yet. */
function showSubject(isOnlyImported = false) {
  const own = isOnlyImported ? ["imported episodes"] : [about.command !== "teach" && about.task, `rig ${about.rig}`];
  setText($("subject"), about.compares ? "several runs" : [...own, about.run].filter(Boolean).join(" · "));
  document.title = `${about.command} · ${$("subject").textContent} · robot-rl`;
}

async function refresh() {
  if (hasEnded || isRefreshing || document.hidden) return;
  const name = current;
  isRefreshing = true;
  try {
    await tabs[name].refresh?.();
    lastError = null;
  } catch (error) {
    if (!hasEnded && lastError !== (lastError = error.message)) notify(lastError);
  }
  isRefreshing = false;
  if (name !== current) refresh();
}

function open(name, place) {
  if (hasEnded) return;
  current = name;
  if (!place) setAddress(name);
  for (const other of Object.keys(tabs)) {
    $(other).hidden = other !== name;
    $(`tab-${other}`).ariaSelected = other === name;
  }
  if (link) {
    link.isDriving = "show" in tabs[name];
    link.letGo();
  }
  if (place && tabs[name].goTo) tabs[name].goTo(place);
  else refresh();
}

function followAddress() {
  const { tab, place } = addressed();
  if (Object.hasOwn(tabs, tab)) open(tab, place);
  else open(Object.keys(tabs)[0]);
}

// A clicked button would keep the focus, and be pressed again by a key that was meant for the arm.
addEventListener("click", ({ target, detail }) => detail && target.closest("button, a")?.blur());
addEventListener("hashchange", followAddress);
$("command").textContent = about.command;
$("all-runs").hidden = !about.is_compared;
showSubject();
$("tabs").append(...Object.keys(tabs).map((name) =>
  el("button", { id: `tab-${name}`, role: "tab", onclick: () => open(name) }, name[0].toUpperCase() + name.slice(1))));
followAddress();
setInterval(refresh, REFRESH_MS);
