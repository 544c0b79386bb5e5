const TYPING_PAUSE_MS = 120;

// A combobox: arrows move through the matches, Enter chooses one and Escape closes them.
// With no match marked, Enter takes only a whole name or id that fits one thing, or with `asTyped`
// the text itself. Gives a function that empties the box and drops whatever it still waits for.
function finder(input, kind, choose, { asTyped = false } = {}) {
  const list = make("ul", { id: `${input.id}-matches`, role: "listbox", ariaLabel: "Matches" });
  const hint = make("p", { id: `${input.id}-hint`, role: "status" });
  const popup = make("div", { className: "popup" }, hint, list);
  Object.assign(input, { role: "combobox", autocomplete: "off", ariaAutoComplete: "list", maxLength: 1000 });
  input.setAttribute("aria-controls", list.id);
  input.after(popup);
  // Otherwise the input would lose the focus, which closes the list.
  popup.onmousedown = (event) => event.preventDefault();
  let matches = [], active = -1, turn = 0, resets = 0, entered = Promise.resolve();

  function show(found, message = "") {
    matches = found;
    list.replaceChildren(...found.map((match, at) => {
      const detail = [match.place, match.id !== match.name && match.id].filter(Boolean).join(" · ");
      const properties = { id: `${list.id}-${at}`, role: "option", onclick: once(() => pick(match)) };
      return make("li", properties, match.name, detail && make("small", {}, detail));
    }));
    hint.textContent = message;
    list.hidden = !found.length;
    popup.classList.toggle("open", Boolean(found.length || message));
    input.ariaExpanded = String(!list.hidden);
    mark(-1);
  }
  function mark(at) {
    active = at;
    [...list.children].forEach((option, place) => { option.ariaSelected = String(place === at); });
    input.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
    list.children[at]?.scrollIntoView({ block: "nearest" });
  }
  function close() {
    turn += 1;
    show([]);
  }
  function pick(match) {
    close();
    input.value = "";
    choose(match);
  }
  function showReply(text, { items, more, is_guess: isGuess }, advice = "") {
    const nothing = `No ${kind} matches "${text}".`;
    const rest = more ? `Type more to narrow ${(items.length + more).toLocaleString("en")} matches.` : "";
    if (!items.length) show([], asTyped ? `${nothing} Enter opens that id anyway.` : nothing);
    else show(items, isGuess ? `${nothing} Did you mean:` : `${advice} ${rest}`.trim());
    hint.scrollIntoView({ block: "nearest" });
  }
  async function suggest() {
    const mine = ++turn, text = input.value.trim();
    mark(-1);
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (mine !== turn) return;
    if (!matches.length) show([], "Searching…");
    try {
      const reply = await search(kind, text);
      if (mine === turn) showReply(text, reply);
    } catch (error) {
      if (mine === turn) show([], error.message);
    }
  }
  // The box is emptied at once and entries are settled in turn, so none is doubled or overtaken.
  function submit() {
    const text = input.value.trim(), mine = resets;
    if (active >= 0) return pick(matches[active]);
    if (!text) return;
    if (asTyped) return pick({ id: text });
    close();
    input.value = "";
    show([], "Searching…");
    const asked = search(kind, text).catch((error) => ({ error }));
    entered = entered.then(async () => {
      const reply = await asked;
      if (mine !== resets) return;
      const isFree = !input.value && document.activeElement === input;
      if (!input.value) close();
      if (reply.meant) return choose(reply.meant);
      if (!isFree) return say(reply.error?.message ?? `"${text}" does not name one ${kind}, and was not used.`);
      input.value = text;
      if (reply.error) show([], reply.error.message);
      else showReply(text, reply, "Choose one.");
    });
  }

  input.oninput = suggest;
  input.addEventListener("blur", close);
  input.onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    if (!move || event.isComposing) return;
    event.preventDefault();
    if (!matches.length) suggest();
    else mark((Math.max(active, -move) + move + matches.length) % matches.length);
  };
  input.form.onsubmit = (event) => { event.preventDefault(); submit(); };
  close();
  return () => {
    resets += 1;
    input.value = "";
    close();
  };
}
