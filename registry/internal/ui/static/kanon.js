// @ts-check
// Every page works without this script. It adds results as you type, copy
// buttons and "/" to search, and starts a wide graph at its centre.
"use strict";

const typingPause = 200;

/**
 * Sends a form after each edit, and replaces the element that its data-live names.
 * @param {HTMLFormElement} form
 */
function keepLive(form) {
  const id = form.dataset.live ?? "";
  let timer = 0;
  let running = new AbortController();

  async function refresh() {
    const fields = new URLSearchParams();
    new FormData(form).forEach((value, name) => value !== "" && fields.append(name, String(value)));
    const posts = form.method === "post";
    // An address that holds credentials cannot be fetched, and the origin has none.
    const url = new URL(form.getAttribute("action") ?? "", location.origin);
    if (posts) {
      fields.set("intent", "verdict");
    } else {
      url.search = String(fields);
      history.replaceState(null, "", url.pathname + url.search);
    }
    const { signal } = (running = new AbortController());
    const target = document.getElementById(id);
    try {
      const response = await fetch(url, { method: form.method, body: posts ? fields : null, signal });
      const answer = new DOMParser().parseFromString(await response.text(), "text/html");
      const fresh = answer.getElementById(id) ?? answer.querySelector("main") ?? answer.body;
      target?.replaceChildren(...Array.from(fresh.childNodes));
    } catch {
      if (signal.aborted) return;
      target?.replaceChildren("The registry does not answer.");
    }
    target?.removeAttribute("aria-busy");
  }

  form.addEventListener("input", () => {
    running.abort();
    clearTimeout(timer);
    document.getElementById(id)?.setAttribute("aria-busy", "true");
    timer = window.setTimeout(refresh, typingPause);
  });
}

/** @param {HTMLButtonElement} button */
function enableCopy(button) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.nextElementSibling?.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

document.querySelectorAll("form").forEach((form) => form.dataset.live && keepLive(form));
document.querySelectorAll("button").forEach((button) => button.matches(".copy") && enableCopy(button));
document.querySelector(".graph [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
