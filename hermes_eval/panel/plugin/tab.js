// The tab in Hermes' dashboard. hermes-eval makes and escapes each page; a shadow root keeps the two styles apart.
(() => {
  const { React, fetchJSON } = window.__HERMES_PLUGIN_SDK__;
  const REFRESH_MS = 300000;
  const ADDRESS_POLL_MS = 100; // Hermes tells a tab neither the profile nor that the address has changed

  function say(root, role, heading, text) {
    const box = document.createElement("div");
    box.setAttribute("role", role);
    box.style.cssText = "max-width: 46rem; overflow-wrap: anywhere; white-space: pre-line; text-transform: none";
    if (role === "alert") box.style.cssText += "; border-left: 4px solid #e5484d; padding-left: 1rem";
    box.appendChild(document.createElement("h2")).textContent = heading;
    box.appendChild(document.createElement("p")).textContent = text;
    root.replaceChildren(box);
  }

  async function fetchPage(search) {
    const address = new URLSearchParams(search);
    const query = new URLSearchParams({ profile: address.get("profile") ?? "", run: address.get("run") ?? "" });
    try {
      return await fetchJSON(`/api/plugins/hermes-eval/page?${query}`);
    } catch (error) {
      return { error: `${error.message}\nIf the tab was just installed, restart \`hermes dashboard\`.` };
    }
  }

  function keepProfile(root) {
    const profile = new URLSearchParams(location.search).get("profile");
    for (const link of profile ? root.querySelectorAll("a") : []) {
      const query = new URLSearchParams(link.search);
      query.set("profile", profile);
      link.search = query;
    }
  }

  // Shows the page that the address names, for as long as the tab is open. Returns the function that ends that.
  function follow(root) {
    let shown = null;
    let fetchedAt = 0;

    async function update() {
      const search = location.search;
      const moved = search !== shown;
      const reading = root.querySelector(":popover-open, .one-run");
      if (!moved && (reading || Date.now() - fetchedAt < REFRESH_MS)) return;
      shown = search;
      fetchedAt = Date.now();
      if (moved) say(root, "status", "", "Loading…");
      const page = await fetchPage(search);
      if (search !== shown) return;
      if (page.html) {
        root.innerHTML = page.html;
        keepProfile(root);
      } else {
        say(root, "alert", "Nothing can be shown, so jobs may be failing unseen", page.error);
      }
      if (moved) root.host.focus({ preventScroll: true });
    }

    root.addEventListener("click", (event) => {
      const link = event.target.closest("a");
      if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
        event.preventDefault();
        history.pushState(history.state, "", link.href);
        window.dispatchEvent(new PopStateEvent("popstate")); // else Hermes' router would bring the old address back
      }
    });
    const timer = setInterval(update, ADDRESS_POLL_MS);
    return () => clearInterval(timer);
  }

  function Tab() {
    const host = React.useRef(null);
    React.useEffect(() => follow(host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" })), []);
    return React.createElement("div", { ref: host, id: "hermes-eval", tabIndex: -1, style: { outline: "none" } });
  }

  window.__HERMES_PLUGINS__.register("hermes-eval", Tab);
})();
