// Keeps the half of a sign-in that is not in the cookie: see web/session.py.
// Not a module, so that it runs before anything is drawn or requested.
{
  const [, key, path] = location.pathname.match(/^(\/~[0-9a-f]{32})?(.*)$/);
  const address = path + location.search + location.hash;
  const stored = () => localStorage.getItem("session") ?? "";
  const { signedIn } = document.currentScript.dataset;

  // Returns an address of the dashboard in the form that the browser sends its cookie to.
  window.keyed = (url) => {
    const { pathname, search, hash } = new URL(url, location.href);
    return stored() + pathname + search + hash;
  };

  if (key) {
    if (signedIn === "yes") localStorage.setItem("session", key);
    else if (signedIn === "no" && key === stored()) localStorage.removeItem("session");
    history.replaceState(null, "", address);
  } else if (signedIn === "no" && stored() && !new URLSearchParams(location.search).has("token")) {
    document.documentElement.hidden = true;
    location.replace(stored() + address);
  }

  // A link has the key only while it is followed, so that no one copies it.
  addEventListener("click", ({ target, defaultPrevented }) => {
    const link = target.closest?.("a[href^='/']");
    const plain = link?.getAttribute("href");
    if (!link || defaultPrevented || /^\/[/~]/.test(plain)) return;
    link.setAttribute("href", keyed(plain));
    setTimeout(() => link.setAttribute("href", plain));
  });
}
