// What the panel and the dashboard's tab both do: sheets, the search, staleness, and keeping the reader's place.
// `root` is the panel's document, or the tab's shadow root.
const UNFOLDED_ROWS = 12;
const STALE_CHECK_MS = 30000;

// Listens for as long as the page is shown. Returns the function that ends that.
export function listen(root) {
  const ending = new AbortController();
  const on = (target, type, handler) => target.addEventListener(type, handler, { capture: true, signal: ending.signal });
  on(root, "click", (event) => onClick(root, event));
  on(root, "input", () => showRows(root));
  on(root, "keydown", (event) => keepFocusInSheet(root, event));
  on(root, "cancel", (event) => {
    event.preventDefault();
    leaveSheet(root);
  });
  on(window, "popstate", () => showSheet(root));
  on(document, "visibilitychange", () => showAge(root));
  const timer = setInterval(() => showAge(root), STALE_CHECK_MS);
  return () => {
    ending.abort();
    clearInterval(timer);
  };
}

// Readies new content, and returns to a place that `readPlace` noted in the old.
export function start(root, place) {
  root.getElementById("outdated")?.remove();
  const search = root.getElementById("search");
  if (search) {
    search.hidden = false;
    search.value = place?.search ?? "";
    root.getElementById("jobs").classList.toggle("all", place?.allRows ?? false);
  }
  for (const [key, fold] of place ? folds(root) : []) {
    fold.open = place.open[key] ?? fold.open;
  }
  showRows(root);
  showAge(root);
  showSheet(root);
  if (!place) return;
  const sheet = root.querySelector("dialog[open]");
  focusable(sheet ?? root)[place.focus]?.focus({ preventScroll: true });
  sheet?.scrollTo(0, place.sheetScroll);
}

// Notes what the reader has opened, typed and focused.
export function readPlace(root) {
  const sheet = root.querySelector("dialog[open]");
  return {
    search: root.getElementById("search")?.value,
    allRows: root.getElementById("jobs")?.classList.contains("all"),
    open: Object.fromEntries(folds(root).map(([key, fold]) => [key, fold.open])),
    focus: focusable(sheet ?? root).indexOf(root.activeElement),
    sheetScroll: sheet?.scrollTop ?? 0,
  };
}

function folds(root) {
  const key = (fold) => `${fold.closest("dialog")?.id} ${fold.dataset.key}`;
  return [...root.querySelectorAll("details[data-key]")].map((fold) => [key(fold), fold]);
}

function focusable(parent) {
  return [...parent.querySelectorAll("a, button, input, summary, pre")].filter((element) => element.checkVisibility());
}

function onClick(root, event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const target = event.target;
  const link = target.closest("a[href^='#']");
  if (target.matches(".close") || isBackdrop(event)) {
    event.preventDefault();
    leaveSheet(root);
  } else if (link) {
    event.preventDefault();
    const state = { ...history.state, sheetWasOpened: true };
    if (link.closest("dialog")) {
      history.replaceState(history.state, "", link.hash);
    } else {
      history.pushState(state, "", link.hash);
    }
    showSheet(root);
  } else if (target.id === "all") {
    root.getElementById("jobs").classList.toggle("all");
    showRows(root);
  }
}

function isBackdrop(event) {
  return event.target.matches("dialog") && event.clientX < event.target.getBoundingClientRect().left;
}

// The address names the open sheet, so that Back closes it and a reload or a link brings it back.
function showSheet(root) {
  const named = location.hash ? root.getElementById(location.hash.slice(1)) : null;
  const open = root.querySelector("dialog[open]");
  if (open === named) return;
  open?.close();
  if (named?.matches("dialog")) {
    named.setAttribute("aria-label", named.querySelector("h2").textContent);
    named.showModal();
  }
}

function leaveSheet(root) {
  if (history.state?.sheetWasOpened) {
    history.back();
  } else {
    history.replaceState(history.state, "", location.href.split("#")[0]);
    showSheet(root);
  }
}

function keepFocusInSheet(root, event) {
  const sheet = root.querySelector("dialog[open]");
  if (!sheet || event.key !== "Tab") return;
  const stops = focusable(sheet);
  if (event.shiftKey) stops.reverse();
  if (root.activeElement === stops.at(-1)) {
    event.preventDefault();
    stops[0].focus();
  }
}

// Shows the rows that have every word of the search, or else the first few until the reader asks for all.
function showRows(root) {
  const table = root.getElementById("jobs");
  if (!table) return;
  const words = root.getElementById("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...table.tBodies[0].rows];
  const showsAll = table.classList.contains("all");
  rows.forEach((row, place) => {
    const text = row.textContent.toLowerCase();
    row.hidden = words.length ? !words.every((word) => text.includes(word)) : !showsAll && place >= UNFOLDED_ROWS;
  });
  const button = root.getElementById("all");
  button.hidden = words.length > 0 || rows.length <= UNFOLDED_ROWS;
  button.textContent = showsAll ? "Show fewer" : `Show all ${rows.length.toLocaleString("en")}`;
  root.getElementById("nothing").hidden = rows.some((row) => !row.hidden);
}

// The page cannot know that its writer has stopped, except by the reader's clock.
function showAge(root) {
  const page = root.querySelector("main[data-written]");
  if (!page) return;
  const age = Math.max(0, Date.now() / 1000 - page.dataset.written);
  root.getElementById("age").textContent = ` · ${ago(age)}`;
  if (age <= page.dataset.staleAfter) return;
  const headline = `Stale: last updated ${ago(age)}`;
  page.className = "stale";
  page.querySelector("h1").textContent = headline;
  page.querySelector(".verdict p").textContent = "Jobs may have failed since.";
  page.querySelector(".verdict use").setAttribute("href", "#late");
  if (root === document) document.title = `${headline} · Hermes jobs`;
}

function ago(seconds) {
  const [size, unit] = seconds < 5400 ? [60, "minute"] : seconds < 172800 ? [3600, "hour"] : [86400, "day"];
  const count = Math.round(seconds / size);
  if (count === 0) return "just now";
  return `${count} ${unit}${count > 1 ? "s" : ""} ago`;
}
