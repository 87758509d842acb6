// A canvas over the map for what is too many to be layers: street names, and vehicles.

const DOT_RADIUS = 5;
const SMALL_DOT_RADIUS = 2.5;
const MANY_DOTS = 2000;
/** In pixels: the room that a label keeps around itself. */
const LABEL_ROOM = 14;
/** In pixels. A longer label would cover many streets, unless the map is this close. */
const LONGEST_LABEL = 140;
const CLOSE_ZOOM = 15;

/** @typedef {{colour: string, spots: Spot[], isSmall?: boolean}} Dots */

export class Overlay {
  /** @type {Street[]} */
  streets = [];
  /** Later ones are drawn over earlier ones. @type {Dots[]} */
  dots = [];
  #canvas = document.createElement("canvas");
  #isDue = false;

  /** @param {L.Map} map */
  constructor(map) {
    this.map = map;
    const pane = map.createPane("names");
    pane.style.zIndex = "450";
    pane.style.pointerEvents = "none";
    pane.append(this.#canvas);
    map.on("move zoom resize", () => this.paintSoon());
  }

  paintSoon() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#paint();
    });
  }

  /** @param {Spot} spot */
  pixel({ lat, lon }) {
    return this.map.latLngToContainerPoint([lat, lon]);
  }

  #paint() {
    const size = this.map.getSize();
    const canvas = this.#canvas;
    canvas.width = size.x * devicePixelRatio;
    canvas.height = size.y * devicePixelRatio;
    canvas.style.width = `${size.x}px`;
    L.DomUtil.setPosition(canvas, this.map.containerPointToLayerPoint([0, 0]));
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.#paintStreets(pen);
    this.#paintDots(pen);
  }

  /** @param {CanvasRenderingContext2D} pen */
  #paintStreets(pen) {
    Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", fillStyle: "#4a5866", strokeStyle: "#f4f6f8", lineWidth: 3, lineJoin: "round" });
    const taken = new Set();
    for (const street of this.streets) {
      const { x, y } = this.pixel(street);
      // Text runs along the street, and never upside down.
      const angle = ((street.bearing % 180) - 90) * (Math.PI / 180);
      const half = pen.measureText(street.name).width / 2 + LABEL_ROOM;
      if (half > LONGEST_LABEL / 2 && this.map.getZoom() < CLOSE_ZOOM) continue;
      const cells = [];
      for (let along = -half; along <= half; along += LABEL_ROOM / 2) {
        cells.push([(x + along * Math.cos(angle)) / LABEL_ROOM, (y + along * Math.sin(angle)) / LABEL_ROOM].map(Math.round));
      }
      if (cells.some((cell) => taken.has(String(cell)))) continue;
      for (const [column, row] of cells) {
        for (const [right, down] of [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]) taken.add(String([column + right, row + down]));
      }
      pen.save();
      pen.translate(x, y);
      pen.rotate(angle);
      pen.strokeText(street.name, 0, -4);
      pen.fillText(street.name, 0, -4);
      pen.restore();
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  #paintDots(pen) {
    const areMany = this.dots.reduce((sum, { spots }) => sum + spots.length, 0) > MANY_DOTS;
    for (const { colour, spots, isSmall } of this.dots) {
      const stamp = dotImage(colour, areMany || isSmall ? SMALL_DOT_RADIUS : DOT_RADIUS);
      const side = stamp.width / devicePixelRatio;
      for (const spot of spots) {
        const { x, y } = this.pixel(spot);
        pen.drawImage(stamp, Math.round(x - side / 2), Math.round(y - side / 2), side, side);
      }
    }
  }
}

/**
 * Copying one picture is far quicker than drawing each circle.
 * @param {string} colour
 * @param {number} radius
 */
function dotImage(colour, radius) {
  const side = 2 * radius + 2;
  const image = document.createElement("canvas");
  image.width = image.height = side * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (image.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { fillStyle: colour, strokeStyle: "white" });
  pen.arc(side / 2, side / 2, radius, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
  return image;
}
