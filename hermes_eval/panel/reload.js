
// The panel as a file: it follows plugin/page.js in one script, and reloads without losing the reader's place.
const RELOAD_MS = 300000;

function notePlace() {
  history.replaceState({ ...history.state, place: readPlace(document), scroll: scrollY }, "");
}

listen(document);
start(document, history.state?.place);
if (history.state?.place) scrollTo(0, history.state.scroll);
addEventListener("beforeunload", notePlace);
setInterval(() => {
  notePlace();
  location.reload();
}, RELOAD_MS);
