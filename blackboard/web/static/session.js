// Keeps the half of a sign-in that is not in the cookie: see web/session.py.
// Not a module, so that it runs before anything is drawn or requested.
{
  const { signedIn, home } = document.currentScript.dataset;
  // The path that the dashboard is mounted under. It is empty at the root of a host.
  window.rootPath = home.slice(0, -1);
  // Storage is shared with the host's own pages, and with any other dashboard on it.
  window.storageKey = (name) => (rootPath ? home + name : name);

  // By segments, since a browser may escape the same path differently.
  const below = (pathname) => `/${pathname.split("/").slice(rootPath.split("/").length).join("/")}`;
  const [, key, path] = below(location.pathname).match(/^(\/~[0-9a-f]{32})?(.*)$/);
  const address = path + location.search + location.hash;
  const stored = () => localStorage.getItem(storageKey("session")) ?? "";

  // Returns an address of the dashboard in the form that the browser sends its cookie to.
  window.keyed = (url) => {
    const { pathname, search, hash } = new URL(url, location.href);
    return rootPath + stored() + below(pathname) + search + hash;
  };

  if (key) {
    if (signedIn === "yes") localStorage.setItem(storageKey("session"), key);
    else if (signedIn === "no" && key === stored()) localStorage.removeItem(storageKey("session"));
    history.replaceState(null, "", rootPath + address);
  } else if (signedIn === "no" && stored() && !new URLSearchParams(location.search).has("token")) {
    document.documentElement.hidden = true;
    location.replace(rootPath + stored() + address);
  }

  // A link has the key only while it is followed, so that no one copies it.
  addEventListener("click", ({ target, defaultPrevented }) => {
    const link = target.closest?.("a[href^='/']");
    const plain = link?.getAttribute("href");
    if (!link || defaultPrevented || /^\/[/~]/.test(below(plain))) return;
    link.setAttribute("href", keyed(plain));
    setTimeout(() => link.setAttribute("href", plain));
  });
}
