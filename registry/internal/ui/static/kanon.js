// @ts-check
// Every page works without this script. It adds results as you type, drafts that outlive
// a reload, line numbers, following a topic, copy buttons and "/" to search.
"use strict";

const typingPause = 200;
const followingPause = 2000;

/**
 * Returns an address without the credentials that the page's own may hold, as those cannot be fetched.
 * @param {Element} element
 * @param {string} attribute
 */
function addressIn(element, attribute) {
  return new URL(element.getAttribute(attribute) ?? "", location.origin);
}

/**
 * @param {URL} url
 * @param {RequestInit} [options]
 */
async function fetchPage(url, options) {
  const response = await fetch(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * Gives an element the content that it has in another page, or else that page's error.
 * @param {string} id
 * @param {Document} page
 */
function copyFrom(id, page) {
  const fresh = page.getElementById(id) ?? page.querySelector("main") ?? page.body;
  document.getElementById(id)?.replaceChildren(...Array.from(fresh.childNodes));
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
function controls(parent, selector) {
  return /** @type {HTMLInputElement[]} */ (Array.from(parent.querySelectorAll(selector)));
}

/**
 * Sends a form after each edit, and replaces the element that its data-live names.
 * @param {HTMLFormElement} form
 */
function keepLive(form) {
  const id = form.dataset.live ?? "";
  const target = document.getElementById(id);
  let timer = 0;
  let running = new AbortController();

  async function refresh() {
    const fields = new URLSearchParams();
    const posts = form.method === "post";
    new FormData(form).forEach((value, name) => (posts || value !== "") && fields.append(name, String(value)));
    const url = addressIn(form, "action");
    if (posts) {
      fields.set("intent", "verdict");
    } else {
      url.search = String(fields);
      history.replaceState(null, "", url.pathname + url.search);
    }
    const { signal } = (running = new AbortController());
    try {
      copyFrom(id, await fetchPage(url, { method: form.method, body: posts ? fields : null, signal }));
    } catch {
      if (signal.aborted) return;
      target?.replaceChildren("The registry does not answer.");
    }
    target?.removeAttribute("aria-busy");
  }

  form.addEventListener("input", () => {
    running.abort();
    clearTimeout(timer);
    target?.setAttribute("aria-busy", "true");
    timer = window.setTimeout(refresh, typingPause);
  });
}

/**
 * Keeps an empty row below the editor's references, and reports whether it added one.
 * @param {HTMLFormElement} form
 */
function addReferenceRow(form) {
  const last = form.querySelector(".reference:last-child");
  if (!last || !controls(last, "input").some((input) => input.value)) return false;
  const row = /** @type {Element} */ (last.cloneNode(true));
  controls(row, "input").forEach((input) => (input.value = ""));
  last.after(row);
  return true;
}

/**
 * Keeps what is typed with the page's entry in the history, and puts it back after a
 * reload or Back. The verdict then follows as it does after typing.
 * @param {HTMLFormElement} form
 */
function keepDraft(form) {
  const fields = () => controls(form, "input:not([name=once]), select, textarea");
  form.addEventListener("input", () => {
    addReferenceRow(form);
    /** @type {Record<string, string[]>} */
    const draft = {};
    fields().forEach((field) => (draft[field.name] ??= []).push(field.value));
    history.replaceState({ draft, untouched: form.dataset.untouched }, "");
  });

  /** @type {Record<string, string[]> | undefined} */
  const draft = history.state?.draft;
  if (!draft) return;
  if (history.state.untouched === undefined) delete form.dataset.untouched;
  do {
    const left = structuredClone(draft);
    fields().forEach((field) => (field.value = left[field.name]?.shift() ?? ""));
  } while (addReferenceRow(form));
  form.dispatchEvent(new Event("input"));
}

/**
 * Loads a subject's schema, or a format's sample, into an editor whose text is untouched.
 * @param {HTMLFormElement} form
 */
function loadOnChoice(form) {
  /** @param {ParentNode} parent @param {string} name */
  const field = (parent, name) => controls(parent, `[name=${name}]`)[0];
  form.addEventListener("input", ({ target }) => {
    if (target instanceof Element && target.matches("textarea, #beside *")) delete form.dataset.untouched;
  }, { capture: true });
  form.addEventListener("change", async ({ target }) => {
    if (form.dataset.untouched === undefined) return;
    const url = addressIn(form, "action");
    const [name, type] = [field(form, "name").value, field(form, "type").value];
    url.search = String(new URLSearchParams({ name, type, sample: target === field(form, "type") ? "1" : "" }));
    const page = await fetchPage(url);
    const changed = name !== field(form, "name").value || type !== field(form, "type").value;
    if (changed || form.dataset.untouched === undefined || !field(page, "schema")) return;
    for (const copied of ["type", "schema"]) field(form, copied).value = field(page, copied).value;
    copyFrom("beside", page);
    form.dispatchEvent(new Event("input"));
  });
}

/** @param {HTMLTextAreaElement} text */
function numberLines(text) {
  const gutter = /** @type {HTMLElement} */ (text.previousElementSibling);
  const update = () => {
    gutter.textContent = text.value.split("\n").map((_, i) => i + 1).join("\n");
    gutter.scrollTop = text.scrollTop;
  };
  gutter.hidden = false;
  text.form?.addEventListener("input", update);
  text.addEventListener("scroll", () => (gutter.scrollTop = text.scrollTop));
  update();
}

/**
 * Ignores a second press while the answer to the first is on its way.
 * @param {HTMLFormElement} form
 */
function submitOnce(form) {
  const doubleClickTime = 2000;
  let pressed = -Infinity;
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - pressed < doubleClickTime) event.preventDefault();
    else pressed = event.timeStamp;
  });
  addEventListener("pageshow", () => (pressed = -Infinity));
}

/**
 * Lets a button turn on and off the showing of a topic's newest records as they come.
 * @param {HTMLElement} button
 */
function enableFollowing(button) {
  let following = new AbortController();
  /** @param {AbortSignal} signal */
  async function follow(signal) {
    while (!signal.aborted) {
      try {
        if (!document.hidden) copyFrom("records", await fetchPage(addressIn(button, "href"), { signal }));
      } catch {
        if (!signal.aborted) document.getElementById("records")?.replaceChildren("The registry does not answer.");
      }
      await new Promise((resolve) => setTimeout(resolve, followingPause));
    }
  }
  button.hidden = false;
  button.addEventListener("click", (event) => {
    event.preventDefault();
    following.abort();
    button.ariaPressed = String(button.ariaPressed !== "true");
    if (button.ariaPressed === "true") follow((following = new AbortController()).signal);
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

document.querySelectorAll("textarea").forEach((text) => text.matches(".numbered > *") && numberLines(text));
document.querySelectorAll("form").forEach((form) => {
  if (form.dataset.live) keepLive(form);
  if (form.method === "post") submitOnce(form);
  if (form.matches(".editor")) loadOnChoice(form);
  if (form.matches("[data-draft]")) keepDraft(form);
});
document.querySelectorAll("a").forEach((button) => button.id === "follow" && enableFollowing(button));
document.querySelectorAll("button").forEach((button) => button.matches(".copy") && enableCopy(button));
document.querySelectorAll(":is(.graph, .timeline) [aria-current]").forEach((open) => {
  // This scrolls only the list or the graph, and leaves the page where it is.
  const box = open.closest(".scroll, .timeline");
  const [inner, outer] = [open.getBoundingClientRect(), box?.getBoundingClientRect()];
  if (outer) box?.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - (outer.height - inner.height) / 2);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
