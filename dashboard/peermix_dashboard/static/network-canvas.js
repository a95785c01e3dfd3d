// Draws a network. Links and agents have a canvas each, since the links change far less often than the colours.

import { colour, font } from "./theme.js";

const MOVE_MS = 450;
const MOST_MOVED_EDGES = 600;
const LEAST_NUMBERED_RADIUS = 8;
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

function cleared(canvas, width, height) {
  const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const ctx = canvas.getContext("2d");
  ctx.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  ctx.clearRect(0, 0, width, height);
  return ctx;
}

function circle(ctx, [x, y], radius) {
  ctx.beginPath();
  ctx.arc(x, y, radius, 0, 2 * Math.PI);
}

function diamond(ctx, [x, y], radius) {
  ctx.beginPath();
  for (const [dx, dy] of [
    [0, -1],
    [1, 0],
    [0, 1],
    [-1, 0],
  ])
    ctx.lineTo(x + dx * radius, y + dy * radius);
  ctx.closePath();
}

function cross(ctx, [x, y], reach) {
  ctx.beginPath();
  for (const slope of [1, -1]) {
    ctx.moveTo(x - reach, y - slope * reach);
    ctx.lineTo(x + reach, y + slope * reach);
  }
}

function outline(ctx, tone, width, dash = []) {
  Object.assign(ctx, { strokeStyle: colour(tone), lineWidth: width }).setLineDash(dash);
  ctx.stroke();
}

function fill(ctx, style) {
  ctx.fillStyle = style;
  ctx.fill();
}

export class NetworkCanvas {
  #area;
  #links;
  #dots;
  #scene = null;
  #size = { width: 0, height: 0 };
  #points = new Map(); // where each agent is drawn now
  #radius = 0;
  #linksDrawn = [];
  #moving = null;

  constructor(area) {
    this.#area = area;
    [this.#links, this.#dots] = area.querySelectorAll("canvas");
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      if (this.#scene) this.#settle(this.#targets());
    }).observe(area);
  }

  /** `scene` has the `graph`, sets of agents in `marked`, the `picked` agent, and a function that gives each `fill`. */
  show(scene) {
    const before = this.#scene;
    this.#scene = scene;
    if (scene.graph === before?.graph) return this.#moving === null && this.#paint();
    const [from, to] = [this.#points, this.#targets()];
    const moves = [...to].some(([agent, [x, y]]) => Math.hypot(x - from.get(agent)?.[0], y - from.get(agent)?.[1]) > 1);
    const isCheap = scene.graph.edges.length <= MOST_MOVED_EDGES;
    if (moves && isCheap && scene.run === before?.run && !reducedMotion.matches) this.#move(from, to);
    else this.#settle(to);
  }

  /** The agent at a pointer event, or null. */
  agentAt({ clientX, clientY }) {
    const { left, top } = this.#area.getBoundingClientRect();
    let [found, least] = [null, this.#radius + 6];
    for (const [agent, [x, y]] of this.#points) {
      const distance = Math.hypot(clientX - left - x, clientY - top - y);
      if (distance < least) [found, least] = [agent, distance];
    }
    return found;
  }

  #targets() {
    const [{ agents, places }, { width, height }] = [this.#scene.graph, this.#size];
    const side = Math.min(width, height);
    this.#radius = Math.max(
      Math.min(14, (0.24 * side) / Math.sqrt(agents.length), side / Math.min(agents.length, 72)),
      2,
    );
    const [xs, ys] = [0, 1].map((axis) => places.map((place) => place[axis]));
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const margin = 2 * this.#radius + 20;
    const scale = Math.min((width - margin) / (right - left || 1), (height - margin) / (bottom - top || 1));
    const [dx, dy] = [(width - scale * (left + right)) / 2, (height - scale * (top + bottom)) / 2];
    return new Map(agents.map((agent, index) => [agent, [dx + scale * xs[index], dy + scale * ys[index]]]));
  }

  #settle(points) {
    cancelAnimationFrame(this.#moving);
    [this.#moving, this.#points] = [null, points];
    this.#paint();
  }

  #move(from, to) {
    const began = performance.now();
    const step = () => {
      const progress = (performance.now() - began) / MOVE_MS;
      if (progress >= 1) return this.#settle(to);
      const left = (1 - progress) ** 3;
      const between = (agent, end) => end.map((at, axis) => at + left * ((from.get(agent) ?? end)[axis] - at));
      this.#points = new Map([...to].map(([agent, end]) => [agent, between(agent, end)]));
      this.#paint();
      this.#moving = requestAnimationFrame(step);
    };
    cancelAnimationFrame(this.#moving);
    step();
  }

  #paint() {
    if (!this.#size.width) return;
    const { marked, picked } = this.#scene;
    const linksDependOn = [this.#points, picked, [...marked.lost, "", ...marked.expelled].join(), colour("link")];
    if (linksDependOn.some((each, index) => each !== this.#linksDrawn[index])) this.#paintLinks();
    this.#linksDrawn = linksDependOn;
    const ctx = cleared(this.#dots, this.#size.width, this.#size.height);
    Object.assign(ctx, {
      font: `600 ${font(Math.min(11, this.#radius))}`,
      textAlign: "center",
      textBaseline: "middle",
    });
    for (const [agent, point] of this.#points) this.#paintAgent(ctx, agent, point);
  }

  #paintLinks() {
    const { graph, marked, picked } = this.#scene;
    const ctx = cleared(this.#links, this.#size.width, this.#size.height);
    const boldness = Math.min(Math.max(9 / Math.sqrt(graph.edges.length + 1), 0.12), 1);
    const added = graph.agents.slice(graph.agents.length - graph.added);
    const others = graph.agents.slice(0, graph.agents.length - graph.added);
    const stride = Math.ceil((added.length * others.length) / 200);
    const spokes = added.flatMap((from) => others.filter((to) => (from + to) % stride === 0).map((to) => [from, to]));
    const isCut = (agent) => marked.lost.has(agent) || marked.expelled.has(agent);
    for (const [edges, oneWay] of [
      [spokes, false],
      [graph.edges, graph.directed],
    ]) {
      for (const ends of edges.filter((each) => !each.some(isCut))) {
        const [isPicked, isCorrupt] = [ends.includes(picked), ends.some((agent) => marked.corrupt.has(agent))];
        ctx.globalAlpha = isPicked ? 0.9 : isCorrupt ? 0.15 + 0.3 * boldness : boldness;
        ctx.strokeStyle = ctx.fillStyle = colour(isCorrupt ? "bad" : isPicked ? "picked" : "link");
        ctx.lineWidth = isPicked ? 1.5 : 1;
        this.#paintLink(ctx, ...ends.map((agent) => this.#points.get(agent)), oneWay && this.#radius > 5);
      }
    }
  }

  /** Long links bow towards the middle, which keeps them clear of the agents between their ends. */
  #paintLink(ctx, from, to, withArrow) {
    const middle = [this.#size.width / 2, this.#size.height / 2];
    const length = Math.hypot(to[0] - from[0], to[1] - from[1]) / Math.min(...middle);
    const straight = Math.max(0.5, (2 * Math.PI) / this.#points.size); // next-door neighbours on a circle
    const bow = Math.min(Math.max(0.3 * (length - straight), 0), 0.22);
    const control = middle.map((centre, axis) => (1 - bow) * ((from[axis] + to[axis]) / 2) + bow * centre);
    ctx.beginPath();
    ctx.moveTo(...from);
    ctx.quadraticCurveTo(...control, ...to);
    ctx.stroke();
    if (!withArrow) return;
    const heading = Math.atan2(control[1] - to[1], control[0] - to[0]);
    ctx.beginPath();
    for (const [turn, reach] of [
      [0, 1],
      [0.18, 9],
      [-0.18, 9],
    ]) {
      const distance = this.#radius + reach;
      ctx.lineTo(to[0] + distance * Math.cos(heading + turn), to[1] + distance * Math.sin(heading + turn));
    }
    ctx.fill();
  }

  #paintAgent(ctx, agent, point) {
    const { marked, picked, fill: fillOf } = this.#scene;
    const [corrupt, expelled, lost] = [marked.corrupt, marked.expelled, marked.lost].map((set) => set.has(agent));
    const radius = corrupt || expelled ? Math.max(this.#radius, 6) : this.#radius;
    if (corrupt || expelled) diamond(ctx, point, 1.3 * radius);
    else circle(ctx, point, radius);
    fill(ctx, lost || expelled ? colour("surface") : corrupt ? colour("bad") : (fillOf(agent) ?? colour("link")));
    if (expelled) {
      outline(ctx, "bad", 1.5);
      cross(ctx, point, 0.35 * radius);
      outline(ctx, "bad", 1.5);
    } else if (lost) outline(ctx, "muted", 1.25, [3, 2]);
    if (radius >= LEAST_NUMBERED_RADIUS && !expelled) {
      ctx.fillStyle = lost ? colour("muted") : corrupt ? colour("surface") : "#fff";
      ctx.fillText(agent, point[0], point[1] + 0.5);
    }
    if (marked.slow.has(agent)) {
      circle(ctx, point, radius + 3.5);
      outline(ctx, "warning", 2, [2, 2.5]);
    }
    if (agent === picked) {
      circle(ctx, point, radius + (corrupt || marked.slow.has(agent) ? 7 : 3.5));
      outline(ctx, "picked", 2);
    }
  }
}
