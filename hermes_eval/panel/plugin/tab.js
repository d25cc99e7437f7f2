// The tab in Hermes' dashboard. hermes-eval makes and escapes each page; a shadow root keeps the two styles apart.
(() => {
  const { React, fetchJSON } = window.__HERMES_PLUGIN_SDK__;
  const REFRESH_MS = 300000;
  const ADDRESS_POLL_MS = 100; // Hermes tells a tab neither the profile nor that the address has changed
  const pageScript = import(new URL("page.js", document.currentScript.src));

  function say(root, role, heading, text) {
    const box = document.createElement("div");
    box.setAttribute("role", role);
    box.style.cssText = "max-width: 46rem; overflow-wrap: anywhere; white-space: pre-line; text-transform: none";
    if (role === "alert") box.style.cssText += "; border-left: 4px solid #e5484d; padding-left: 1rem";
    box.appendChild(document.createElement("h2")).textContent = heading;
    box.appendChild(document.createElement("p")).textContent = text;
    root.replaceChildren(box);
  }

  async function fetchPage(query) {
    try {
      return await fetchJSON(`/api/plugins/hermes-eval/page?${query}`);
    } catch (error) {
      return { error: `${error.message}\nIf the tab was just installed, restart \`hermes dashboard\`.` };
    }
  }

  function withProfile(address, profile) {
    const url = new URL(address);
    if (!url.searchParams.has("profile")) url.searchParams.set("profile", profile);
    return url.href;
  }

  // Shows the page that the address names, for as long as the tab is open. Returns the function that ends that.
  function follow(root, page) {
    let profile = "";
    let shown = null;
    let fetchedAt = 0;

    // Hermes mounts the tab anew for each profile. So an address that loses its profile, as after a click on the tab's
    // own entry in the sidebar, still means the one that the switcher shows.
    function readAddress() {
      const address = new URLSearchParams(location.search);
      profile = address.get("profile") ?? profile;
      if (profile && !address.has("profile")) history.replaceState(history.state, "", withProfile(location.href, profile));
      return new URLSearchParams({ profile, run: address.get("run") ?? "" }).toString();
    }

    async function update() {
      const query = readAddress();
      const moved = query !== shown;
      if (!moved && (Date.now() - fetchedAt < REFRESH_MS || root.querySelector(".one-run"))) return;
      shown = query;
      fetchedAt = Date.now();
      if (moved) say(root, "status", "", "Loading…");
      const answer = await fetchPage(query);
      if (query !== shown) return;
      if (!answer.html) {
        say(root, "alert", "Nothing can be shown, so jobs may be failing unseen", answer.error);
        return;
      }
      const place = moved ? null : page.readPlace(root);
      root.innerHTML = answer.html;
      for (const link of profile ? root.querySelectorAll("a[href^='?']") : []) {
        link.search = new URL(withProfile(link.href, profile)).search;
      }
      if (moved) root.host.focus({ preventScroll: true });
      page.start(root, place);
    }

    function onClick(event) {
      const link = event.target.closest("a:not([href^='#'])");
      if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (link.matches(".row")) {
        // It leads to another profile. Back must name this one, or Hermes' switcher would stay on the other.
        history.replaceState(history.state, "", withProfile(location.href, profile));
      }
      history.pushState({ ...history.state, sheetWasOpened: false }, "", link.href);
      window.dispatchEvent(new PopStateEvent("popstate")); // else Hermes' router would bring the old address back
    }

    root.addEventListener("click", onClick);
    const stopListening = page.listen(root);
    const timer = setInterval(update, ADDRESS_POLL_MS);
    return () => {
      clearInterval(timer);
      stopListening();
      root.removeEventListener("click", onClick);
    };
  }

  function Tab() {
    const host = React.useRef(null);
    React.useEffect(() => {
      const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
      const following = pageScript.then((page) => follow(root, page));
      following.catch((error) => say(root, "alert", "The tab's script did not load", `${error.message}\nRun \`hermes-eval setup\` again.`));
      return () => following.then((stop) => stop());
    }, []);
    return React.createElement("div", { ref: host, id: "hermes-eval", tabIndex: -1, style: { outline: "none" } });
  }

  window.__HERMES_PLUGINS__.register("hermes-eval", Tab);
})();
