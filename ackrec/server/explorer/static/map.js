function drawn(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function arrowHead() {
  const shape = { viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7 };
  const placing = { id: "head", markerUnits: "userSpaceOnUse", orient: "auto" };
  return drawn("marker", { ...shape, ...placing }, drawn("polygon", { points: "0,0 8,4 0,8" }));
}

// The server has placed the boxes and routed the arrows.
function renderMap({ width, height, nodes, edges, left_out: leftOut }, chooseGoal) {
  const map = $("map"), byId = new Map(nodes.map((node) => [node.id, node]));
  const isBackward = ({ from, to }) => byId.get(from).x > byId.get(to).x;
  const arrows = edges.map((edge) => drawn("path", { d: edge.path, class: isBackward(edge) ? "backward" : "" }));
  $("cycle-hint").hidden = !edges.some(isBackward);
  const light = (id) => edges.forEach(({ from, to }, at) => {
    arrows[at].classList.toggle("lit", from === id || to === id);
  });
  const boxes = nodes.map((node) => {
    const needs = edges.filter(({ to }) => to === node.id).map(({ from }) => byId.get(from).name);
    const facts = [node.is_goal && "the goal", node.step && `step ${node.step}`, node.state];
    const about = `${node.name}: ${facts.filter(Boolean).join(", ")}${needs.length ? `; needs ${needs.join(", ")}` : ""}`;
    const box = button(node.lines.join("\n"), once(() => chooseGoal(node)));
    const className = [node.state, node.step && "planned", node.is_goal && "goal"].filter(Boolean).join(" ");
    Object.assign(box, { className, title: about, ariaLabel: about });
    const frame = { left: node.x, top: node.y, width: node.width, height: node.height };
    for (const [key, value] of Object.entries(frame)) box.style[key] = `${value}px`;
    box.onfocus = box.onmouseenter = () => light(node.id);
    box.onblur = box.onmouseleave = () => light(null);
    return box;
  });
  for (const [key, value] of Object.entries({ width, height })) map.style[key] = nodes.length ? `${value}px` : "";
  const svg = drawn("svg", { width, height, "aria-hidden": true }, arrowHead(), ...arrows);
  const none = make("p", { className: "empty" }, "No prerequisite joins the concepts of this plan.");
  map.replaceChildren(...(nodes.length ? [svg, ...boxes] : [none]));
  $("left-out").textContent = nodes.length && leftOut.length ? `Not drawn: ${leftOut.join("; ")}.` : "";

  const pane = map.parentElement;
  const first = map.querySelector(".goal") ?? map.querySelector(".planned");
  if (first) {
    pane.scrollLeft = first.offsetLeft + (first.offsetWidth - pane.clientWidth) / 2;
  }
}

const mapWatcher = new ResizeObserver(() => {
  const pane = $("map").parentElement;
  $("pan-hint").hidden = pane.scrollWidth <= pane.clientWidth;
});
for (const element of [$("map"), $("map").parentElement]) mapWatcher.observe(element);
