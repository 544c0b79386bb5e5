// The address holds the state. Every action changes the address, and the page follows it.
// It is in the fragment, which browsers do not send, so no learner's id reaches a proxy's log.
const MODEL_CHECK_MS = 4000;
const main = document.querySelector("main");
let shown = null; // the state and the reply that are on the screen
let learner = null; // whom the page is about, or waits for
let turn = 0; // a reply is used only if no later request was made

function addressState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return {
    learner: given.get("learner")?.trim() || null,
    added: given.getAll("add").filter((id) => id.trim()),
    goal: given.get("goal")?.trim() || null,
    by: given.get("by") === "video" ? "video" : "concept",
    otherCourses: given.get("courses") === "other",
  };
}

function go(changes) {
  const state = { ...addressState(), ...changes };
  const fields = [
    ["learner", state.learner],
    ["by", state.by === "video" && "video"],
    ["courses", state.otherCourses && "other"],
    ["goal", state.goal],
    ...state.added.map((id) => ["add", id]),
  ];
  const fragment = `#${new URLSearchParams(fields.filter(([, value]) => value))}`;
  if (fragment !== location.hash) history.pushState(null, "", fragment);
  load();
}

const actions = {
  open: ({ id }) => go({ learner: id, added: [], goal: null }),
  add(id, heading) {
    // The button is about to be replaced, and the focus would fall back to the top of the page.
    if (heading) $(heading).focus({ preventScroll: true });
    for (const adder of main.querySelectorAll("[data-video]")) adder.disabled ||= adder.dataset.video === id;
    go({ added: [...addressState().added, id] });
  },
  chooseGoal({ id }) {
    $("map-title").focus({ preventScroll: true });
    go({ goal: id });
  },
};

function forgetLearner() {
  [shown, learner] = [null, null];
  clearLearner();
  resetFinders.forEach((reset) => reset());
  offer("retrained");
  document.title = "ackrec explorer";
}

async function load() {
  if (!$("unlock").hidden) return;
  const state = addressState(), mine = ++turn;
  if (state.learner !== learner) forgetLearner();
  learner = state.learner;
  $("learner").value = learner ?? "";
  $(`by-${state.by}`).checked = true;
  $("other-courses").checked = state.otherCourses;
  $("welcome").hidden = true;
  offer("error");
  main.ariaBusy = "true";
  say(learner ? `Loading learner ${learner}…` : "Loading…", { lasts: true });
  try {
    const { added, goal, by, otherCourses } = state;
    const body = { user_id: learner, added, goal, by, other_courses: otherCourses };
    const reply = await (learner ? call("explorer/overview", body) : search("learner", ""));
    if (mine !== turn) return;
    if (learner) show(state, reply);
    else welcome(reply.items);
    main.ariaBusy = "false";
  } catch (error) {
    if (mine !== turn) return;
    say("");
    const stale = shown ? " The page does not show your last change yet." : "";
    offer("error", error.message + stale, "Try again", load);
  }
}

// The parts of the server's health that decide what it answers.
const versionOf = ({ model, tracer, catalogue }) => [model, tracer, catalogue].join();

function show(state, reply) {
  const before = shown, key = (row) => row[`${state.by}_id`];
  const isRetrained = before && versionOf(before.reply.version) !== versionOf(reply.version);
  const isSameList = before?.state.by === state.by && before.state.otherCourses === state.otherCourses;
  const hasGrown = isSameList && !isRetrained && state.added.length > before.state.added.length;
  const known = new Set(before?.reply.recommendations.map(key));
  const isFresh = (row) => hasGrown && !known.has(key(row));
  shown = { state, reply };
  main.hidden = false;
  renderLearner(state, reply, isFresh, actions);
  offer("retrained");
  document.title = `${state.learner} · ackrec explorer`;

  const fresh = counted(reply.recommendations.filter(isFresh).length, `new ${state.by}`);
  if (isRetrained) say("The model has changed. The page now shows the new one.");
  else if (hasGrown && reply.history[0]?.is_added) say(`Added ${reply.history[0].name}. The list has ${fresh}.`);
  else if (reply.goal && state.goal !== before?.state.goal) say(`The route to ${reply.goal} has ${counted(reply.plan.length, "step")}.`);
  else say("");
}

function welcome(examples) {
  $("examples").replaceChildren(...examples.map((match) => button(match.id, once(() => {
    actions.open(match);
    $("learner").focus();
  }))));
  $("welcome").hidden = false;
  say("");
}

async function checkModel() {
  const asked = shown;
  if (!asked || document.hidden || main.ariaBusy === "true") return;
  // A server that is down is reported when the user next asks for something.
  const health = await call("health").catch(() => null);
  if (!health || asked !== shown || !$("retrained").hidden) return;
  if (versionOf(health) !== versionOf(asked.reply.version)) {
    offer("retrained", "The server has a new model. This page shows the old one.", "Show the new one", load);
  }
}

function lock(reason) {
  turn += 1;
  access.token = null;
  forgetLearner();
  $("examples").replaceChildren();
  $("learner").value = "";
  $("welcome").hidden = $("find-learner").hidden = true;
  $("unlock").hidden = false;
  offer("error");
  say("");
  $("refusal").textContent = reason;
  $("token").focus();
}

$("unlock").onsubmit = (event) => {
  event.preventDefault();
  access.token = $("token").value.trim();
  $("token").value = $("refusal").textContent = "";
  $("unlock").hidden = true;
  $("find-learner").hidden = false;
  load();
  $("learner").focus();
};
access.onRefused = () => lock(access.token ? "The server does not accept that token." : "The server asks for a token.");

// An id is opened as typed: a near match would show another learner under a newcomer's name.
const resetFinders = [
  finder($("learner"), "learner", actions.open, { asTyped: true }),
  finder($("video"), "video", ({ id }) => actions.add(id)),
  finder($("goal"), "concept", ({ id }) => go({ goal: id })),
];
$("learner").addEventListener("blur", () => { if (learner) $("learner").value = learner; });
$("undo").onclick = () => {
  const added = addressState().added.slice(0, -1);
  if (!added.length) $("past-title").focus({ preventScroll: true });
  go({ added });
};
$("clear-goal").onclick = () => {
  $("plan-title").focus({ preventScroll: true });
  go({ goal: null });
};
$("list-options").onchange = () =>
  go({ by: $("by-video").checked ? "video" : "concept", otherCourses: $("other-courses").checked });
addEventListener("hashchange", load);
document.addEventListener("visibilitychange", checkModel);
setInterval(checkModel, MODEL_CHECK_MS);

if ("needsToken" in document.body.dataset) lock("");
else load();
if (!addressState().learner && $("unlock").hidden) $("learner").focus();
