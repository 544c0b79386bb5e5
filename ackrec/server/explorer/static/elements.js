// Names come from a platform's tables, so they enter the page only as text nodes.
const $ = (id) => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const button = (text, onclick) => make("button", { type: "button", onclick }, text);

const MESSAGE_MS = 6000;
let fading;

// The message bar is fixed to the window, so it is in sight wherever the page is scrolled to.
function say(text, { lasts = false } = {}) {
  clearTimeout(fading);
  $("status").textContent = text;
  if (!lasts) fading = setTimeout(() => $("status").replaceChildren(), MESSAGE_MS);
}

// Shows a lasting message with a button, or hides it if there is no text.
function offer(id, text, label, action) {
  $(id).replaceChildren(...(text ? [make("span", {}, text), button(label, action)] : []));
  $(id).hidden = !text;
}

const DOUBLE_CLICK_MS = 500, DOUBLE_CLICK_PIXELS = 6;
let lastChoice = null;

// For a button whose click redraws the page: the second click of a pair would hit something else.
function once(action) {
  return (event) => {
    lastChoice = event.detail ? event : null; // a key press has no `detail`
    action();
  };
}

addEventListener("click", (event) => {
  if (!lastChoice || !event.detail) return;
  const moved = Math.hypot(event.clientX - lastChoice.clientX, event.clientY - lastChoice.clientY);
  const isSoon = event.detail > 1 || event.timeStamp - lastChoice.timeStamp < DOUBLE_CLICK_MS;
  if (isSoon && moved < DOUBLE_CLICK_PIXELS) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    lastChoice = null;
  }
}, { capture: true });
