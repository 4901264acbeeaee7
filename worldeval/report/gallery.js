// Filters the rollouts, and shows one scene's side by side. Only what is on show is in the document.
const SCENES = 8; // listed at a time
const { checkpoints, scenes, embedded, players } = JSON.parse(byId("contents").textContent);
const boxes = [...byId("checkpoints").querySelectorAll("input")];
const tasks = [...new Set(scenes.map((scene) => scene.task))];
for (const scene of scenes) {
  scene.rollouts = scene.rollouts.map(([checkpoint, verdict, real, credit, reason, video]) => (
    { checkpoint, verdict, real: real === null ? null : real ? "success" : "failure", credit, reason, video }
  ));
}
let found = [], current = 0;

const count = (rollouts, verdict) => rollouts.filter((each) => each.verdict === verdict).length;
const contradicted = ({ verdict, real }) => real !== null && verdict !== "unscored" && verdict !== real;
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function filter() {
  const [task, verdict, disagreement] = ["task", "verdict", "disagreement"].map((id) => byId(id).value);
  const text = byId("scene").value.trim().toLowerCase(), onlyPlayable = byId("playable").checked;
  const ticked = boxes.map((box) => box.checked), chosen = ticked.filter(Boolean).length;
  const before = found[current]?.scene;
  found = scenes.flatMap((scene) => {
    if (task && scene.task !== tasks[task]) return [];
    if (!`${scene.name}\n${scene.instruction}`.toLowerCase().includes(text)) return [];
    const all = scene.rollouts.filter((each) => !chosen || ticked[each.checkpoint]);
    if (disagreement === "checkpoints" && !(count(all, "success") && count(all, "failure"))) return [];
    const rollouts = all.filter((each) => (!verdict || each.verdict === verdict)
      && (disagreement !== "real" || contradicted(each)) && (!onlyPlayable || each.video in embedded));
    return rollouts.length ? [{ scene, all, rollouts }] : [];
  });
  const total = found.reduce((sum, each) => sum + each.rollouts.length, 0);
  byId("chosen").textContent = chosen ? `${chosen} of ${boxes.length}` : `all ${boxes.length}`;
  byId("matches").textContent = total ? `${counted(total, "rollout")} in ${counted(found.length, "scene")}.` : "No rollout matches.";
  byId("viewer").hidden = !total;
  showScene(Math.max(0, found.findIndex((each) => each.scene === before)));
}

function page(things, first, size, total, go) {
  const [back, place, forth] = byId(`${things}-pager`).children;
  place.textContent = `${first + 1} to ${Math.min(first + size, total)} of ${total} ${things}`;
  Object.assign(back, { disabled: first === 0, onclick: () => go(first - size) });
  Object.assign(forth, { disabled: first + size >= total, onclick: () => go(first + size) });
}

function showScene(index) {
  current = index;
  const first = index - (index % SCENES), focused = byId("scenes").contains(document.activeElement);
  page("scenes", first, SCENES, found.length, showScene);
  byId("scenes").replaceChildren(...found.slice(first, first + SCENES).map(({ scene, all }, place) => element(
    "button", { ariaCurrent: String(first + place === index), onclick: () => showScene(first + place) },
    scene.name, element("small", {}, `${scene.task}: ${count(all, "success")} of ${all.length} succeed`),
  )));
  if (focused) byId("scenes").children[index - first].focus();
  byId("instruction").textContent = found[index]?.scene.instruction || found[index]?.scene.task;
  showPlayers(0);
}

function showPlayers(first) {
  const rollouts = found[current]?.rollouts ?? [];
  page("checkpoints", first, players, rollouts.length, showPlayers);
  release();
  byId("players").replaceChildren(...rollouts.slice(first, first + players).map(card));
}

function picture(path) {
  const absent = element("p", { className: "absent" }, framed ? "In this checkpoint's child run: " : "Not found beside this page: ", element("code", {}, path));
  if (framed && !(path in embedded)) return absent;
  const src = path in embedded ? `data:video/mp4;base64,${embedded[path]}` : path.split("/").map(encodeURIComponent).join("/");
  return element("video", { src, muted: true, playsInline: true, preload: "auto", onerror: ({ target }) => target.replaceWith(absent) });
}

function card(rollout) {
  const { checkpoint, verdict, real, credit, reason, video } = rollout;
  const name = checkpoints[checkpoint].split(/(?<=\/)/).flatMap((part) => [part, element("wbr", {})]);
  const marks = [element("b", { className: `chip ${verdict}` }, verdict)];
  if (real) marks.push(element("span", { className: contradicted(rollout) ? "contradicted" : "" }, `real: ${real}`));
  if (credit !== null) marks.push(element("span", {}, `credit ${credit.toFixed(2)}`));
  return element("figure", {}, picture(video), element(
    "figcaption", {}, element("strong", {}, ...name), element("p", { className: "marks" }, ...marks),
    element("p", { className: "reason" }, reason),
  ));
}

byId("task").append(...tasks.map((task, index) => new Option(task, index)));
byId("framed").hidden = !framed;
byId("playable").checked = framed && Object.keys(embedded).length > 0;
byId("filters").oninput = filter;
filter();
