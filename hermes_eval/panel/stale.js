// The page cannot know that its writer has stopped, except by the reader's clock.
const page = document.documentElement;
function tick() {
  const age = Math.max(0, Date.now() / 1000 - page.dataset.written);
  const [size, unit] = age < 5400 ? [60, "minute"] : age < 172800 ? [3600, "hour"] : [86400, "day"];
  const count = Math.round(age / size);
  const stale = age > page.dataset.staleAfter;
  const banner = document.getElementById("old");
  const ago = count ? `${count} ${unit}${count > 1 ? "s" : ""} ago` : "just now";
  document.getElementById("age").textContent = ` · ${ago}`;
  page.classList.toggle("old", stale);
  banner.hidden = !stale;
  banner.lastElementChild.textContent = stale ? `Stale: last updated ${ago}. Things may have changed since.` : "";
}
tick();
setInterval(tick, 30000);
setInterval(() => document.querySelector(":popover-open") || location.reload(), 300000);
