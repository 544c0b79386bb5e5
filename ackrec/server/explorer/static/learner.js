// Draws one reply about one learner. `actions` are what its buttons do.
const tag = (text) => make("span", { className: `tag ${text}` }, text);
const note = (...parts) => make("p", { className: "note" }, ...parts);
const percent = (share) => `${Math.floor(100 * share)}%`;

function fill(list, rows, whenEmpty) {
  const none = whenEmpty ? [make("li", { className: "empty" }, whenEmpty)] : [];
  list.replaceChildren(...(rows.length ? rows : none));
}

function showNotes(id, notes) {
  $(id).replaceChildren(...notes.filter(Boolean).map((text) => note(text)));
}

// `isFresh` tells which rows of the list are new since the last reply.
function renderLearner(state, reply, isFresh, actions) {
  $("who").textContent = `Learner ${state.learner}`;
  $("model").textContent = `model ${reply.version.model}`;
  showNotes("notes", reply.notes);
  if (reply.similar_ids.length) {
    const others = reply.similar_ids.map((id) => button(id, once(() => actions.open({ id }))));
    $("notes").append(note("Did you mean ", ...others));
  }
  renderHistory(state, reply);

  const starter = "The model has no history for this learner, so this is the starter list.";
  const heldOut = "This learner is in the holdout, so their list is the plain syllabus.";
  const isUnsaid = reply.starter && !reply.list_notes.some((text) => text.includes("starter list"));
  showNotes("list-notes", [reply.held_out ? heldOut : isUnsaid && starter, ...reply.list_notes]);
  const listed = reply.recommendations.map((row) =>
    rankedRow(row, state.by, isFresh(row) && "new", () => actions.add(row.video_id, "next-title")));
  fill($("recommendations"), listed, !reply.list_notes.length && "Nothing is left to recommend.");

  showNotes("plan-notes", reply.plan_notes);
  const steps = reply.plan.map((row) =>
    rankedRow(row, "concept", row.action === "review" && "review", () => actions.add(row.video_id, "plan-title")));
  fill($("plan"), steps, !reply.plan_notes.length && "Nothing is left to study.");
  $("route").hidden = !state.goal;
  $("route").firstChild.textContent = reply.goal ? `The route to ${reply.goal}.` : "";
  renderMastery(reply);
  renderMap(reply.map, actions.chooseGoal);
}

function clearLearner() {
  document.querySelector("main").hidden = true;
  for (const part of document.querySelectorAll("[data-learner]")) part.replaceChildren();
}

function titleOf({ title, url }) {
  if (!/^https?:\/\//i.test(url ?? "")) return title;
  return make("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, title);
}

function rankedRow(row, by, label, add) {
  const [main, other] = by === "video" ? [titleOf(row), row.name] : [row.name, row.title && titleOf(row)];
  const text = make("div", {}, make("b", {}, main), label && tag(label), make("small", {}, row.reason));
  if (other && row.name !== row.title) text.append(make("span", { className: "resource" }, other));
  else if (by !== "video" && other instanceof Element) text.firstChild.replaceChildren(other);
  const adder = row.video_id && button("Add", once(add));
  if (adder) {
    adder.ariaLabel = `Add ${row.title} to the history`;
    adder.dataset.video = row.video_id;
  }
  return make("li", {}, make("span", { className: "place" }, String(row.rank ?? row.step)), text, adder);
}

function renderHistory({ added }, { history, rows, history_notes: notes }) {
  const latest = history.length < rows ? `the latest ${history.length} of ` : "";
  $("rows").textContent = latest + counted(rows, "row");
  $("trial").hidden = !added.length;
  $("trial").firstChild.textContent = `${counted(added.length, "video")} added, on this page only.`;
  showNotes("history-notes", notes);
  const items = history.map((row) => {
    const label = row.is_added ? tag("added") : row.kind === "click" && tag("click");
    const text = make("div", {}, row.name, label, row.place && make("small", {}, row.place));
    return make("li", {}, text, row.day && make("small", {}, row.day));
  });
  fill($("history"), items, "No views or clicks yet.");
}

function renderMastery({ mastery }) {
  const items = (mastery ?? []).map((row) => {
    const range = make("i"), level = make("b");
    Object.assign(range.style, { left: percent(row.low), width: percent(row.high - row.low) });
    level.style.left = percent(row.mastery);
    const bar = make("span", { className: `bar ${row.state ?? ""}` }, range, level);
    const evidence = `${row.right} of ${row.answers} right; likely ${percent(row.low)} to ${percent(row.high)}`;
    const text = make("div", {}, row.name, row.state && tag(row.state), make("small", {}, evidence));
    return make("li", {}, text, bar, make("small", { className: "level" }, percent(row.mastery)));
  });
  fill($("mastery"), items, mastery ? "No answers yet." : "Start the server with --tracer to see mastery.");
}
