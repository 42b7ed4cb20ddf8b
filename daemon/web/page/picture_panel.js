// The figure with its controls: span, levels, zoom and the cursor.

import { fitLevels } from "./colours.js";
import { byId, element, fill, setText } from "./elements.js";
import { Figure } from "./figure.js";
import { RadarMap } from "./radar_map.js";
import { clamp } from "./units.js";
import { ViewFromAbove } from "./view_from_above.js";
import { Waterfall } from "./waterfall.js";

const DRAG_PIXELS = 8;
const FEWEST_POINTS = 8;
const FEWEST_ROWS = 20;

export class PicturePanel {
  #figure = new Figure();
  #above;
  #changed;
  #history = null;
  #picked = null;
  #subject = null;
  #band = ""; // Zoom and levels last while the stream and its band stay the same.
  #zoom = null;
  #levels = null;
  #backS = 0;
  #spanChosen = false;
  #cursor = null;
  #drag = null;

  /** `changed()` asks for another show(). `scroll(share)` is for the wheel, and says if it moved. */
  constructor({ changed, pick, scroll }) {
    this.#changed = changed;
    this.#above = new ViewFromAbove({ pick });
    const node = byId("figure");
    const pointOf = (event) => {
      const box = node.getBoundingClientRect();
      return { x: event.clientX - box.left, y: event.clientY - box.top };
    };
    const on = (target, type, action) =>
      target.addEventListener(type, (event) => {
        action(event);
        changed();
      });
    on(node, "pointermove", (event) => (this.#cursor = pointOf(event)));
    on(node, "pointerleave", (event) => event.pointerType === "mouse" && (this.#cursor = null));
    on(node, "pointercancel", () => (this.#cursor = this.#drag = null));
    on(node, "pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#cursor = this.#drag = pointOf(event);
      node.setPointerCapture(event.pointerId);
    });
    on(node, "pointerup", (event) => {
      const [from, to] = [this.#drag, pointOf(event)];
      this.#drag = null;
      if (!from || !this.#subject) return;
      if (Math.abs(to.x - from.x) >= DRAG_PIXELS) {
        const [a, b] = [from.x, to.x].map((pixel) => this.#figure.xAt(pixel));
        this.#setView((a + b) / 2, Math.abs(b - a));
      } else if (this.#figure.detectionAt(to)) {
        pick(this.#figure.detectionAt(to));
      }
    });
    on(node, "dblclick", () => this.unzoom());
    on(
      node,
      "wheel",
      (event) => !event.ctrlKey && scroll(Math.sign(event.deltaY) / 8) && event.preventDefault(),
    );
    on(byId("unzoom"), "click", () => this.unzoom());
    on(byId("span"), "change", () => {
      this.#spanChosen = true;
      if (this.#picked) this.reveal(this.#history, this.#picked);
    });
    on(byId("auto"), "change", () => byId("auto").checked && (this.#levels = null));
    for (const id of ["low", "high"]) on(byId(id), "input", () => this.#takeLevels());
    for (const id of ["marks", "sigma"]) byId(id).addEventListener("input", changed);
    new ResizeObserver(changed).observe(node);
  }

  /** `waiting` is said while there is no picture. */
  show(history, picked, waiting) {
    this.#history = history;
    this.#picked = picked;
    const subject = (this.#subject = this.#makeSubject());
    setText(byId("waiting"), subject ? "" : waiting);
    setText(byId("summary"), subject?.summary ?? "");
    byId("span-control").hidden = subject instanceof RadarMap;
    byId("unzoom").hidden = !subject || !this.#zoom;
    byId("figure").ariaLabel = subject?.label ?? waiting;
    fill(byId("legend"), subject?.legend ?? [], (keys) =>
      keys.map(([colour, name]) => {
        const key = element("span", {}, name);
        key.style.setProperty("--key", `var(--${colour})`);
        return key;
      }),
    );
    const choices = { view: subject && this.#view, picked, leastSigma: byId("sigma").valueAsNumber };
    this.#above.draw(subject instanceof RadarMap ? subject : null, choices);
    if (subject) {
      this.#figure.draw(subject, {
        ...choices,
        levels: this.#fitLevels(),
        marks: byId("marks").checked,
        cursor: this.#cursor,
        drag: this.#drag,
      });
    } else {
      this.#figure.clear();
    }
    setText(byId("readout"), this.#figure.readout(this.#cursor));
  }

  /** Brings an event into view, if its picture is still kept. */
  reveal(history, event) {
    this.#history = history;
    this.#picked = event;
    this.#backS = this.#makeSubject()?.backTo(event) ?? this.#backS;
  }

  /** Goes back in time by a share of the span. */
  scroll(share) {
    if (!this.#subject) return;
    this.#backS = clamp(this.#backS + share * byId("span").value, 0, this.#subject.depthS);
    this.#changed();
  }

  showNewest() {
    this.#backS = 0;
  }

  /** Multiplies the view's width by `factor`, and moves it by `shift` widths. */
  moveView(factor, shift) {
    if (!this.#subject) return;
    const { low, high } = this.#view;
    this.#setView((low + high) / 2 + shift * (high - low), factor * (high - low));
  }

  unzoom() {
    this.#zoom = null;
    this.#changed();
  }

  get #view() {
    return this.#zoom ?? this.#subject.x;
  }

  #setView(middle, wanted) {
    const { x, columns } = this.#subject;
    const whole = x.high - x.low;
    const width = Math.max(wanted, (whole * FEWEST_POINTS) / columns);
    const low = clamp(middle - width / 2, x.low, x.high - width);
    this.#zoom = width < 0.999 * whole ? { low, high: low + width } : null;
    this.#changed();
  }

  #makeSubject() {
    const history = this.#history;
    const last = history?.pictures.at(-1);
    if (!last || !history.start) return null;
    const band = [history.start.stream, last.low_hz, last.high_hz, last.far_m].join();
    if (band !== this.#band) {
      this.#band = band;
      this.#zoom = null;
      if (byId("auto").checked) this.#levels = null;
      if (last.points && !this.#spanChosen)
        this.#fitSpan(history.pictures[0].samples / history.start.sample_rate);
    }
    if (!last.points) return new RadarMap(history, { picked: this.#picked });
    return new Waterfall(history, { spanS: Number(byId("span").value), backS: this.#backS });
  }

  /** A slow stream's rows are long. */
  #fitSpan(rowS) {
    const options = [...byId("span").options];
    const fitting = options.slice(options.findIndex((option) => option.defaultSelected));
    (fitting.find((option) => option.value >= FEWEST_ROWS * rowS) ?? options.at(-1)).selected =
      true;
  }

  #takeLevels() {
    byId("auto").checked = false;
    const [low, high] = ["low", "high"].map((id) => clamp(byId(id).valueAsNumber, -1000, 1000));
    if (high - low >= 0.1) this.#levels = { low, high };
  }

  #fitLevels() {
    if (byId("auto").checked || !this.#levels) {
      const shown = this.#subject.pictures;
      this.#levels = fitLevels(shown.length ? shown : this.#history.pictures, this.#levels);
    }
    for (const id of ["low", "high"]) {
      if (byId(id) !== document.activeElement) byId(id).value = this.#levels[id];
    }
    return this.#levels;
  }
}
