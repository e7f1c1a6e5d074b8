for (const stepper of document.querySelectorAll(".stepper")) {
  const slider = stepper.querySelector("input"), frames = [...stepper.querySelectorAll(".frame")];
  const show = () => {
    frames.forEach((frame, place) => { frame.hidden = place !== slider.valueAsNumber; });
    slider.setAttribute("aria-valuetext", frames[slider.valueAsNumber].querySelector("p").textContent);
  };
  slider.addEventListener("input", show);
  slider.parentElement.hidden = frames.length < 2;
  show();
}
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  unfolded.forEach((fold) => { fold.open = true; });
});
addEventListener("afterprint", () => unfolded.forEach((fold) => { fold.open = false; }));

// A solid is painted into pixels with a depth buffer, so that it needs no graphics card.
for (const viewer of document.querySelectorAll(".viewer")) {
  const solid = JSON.parse(viewer.dataset.solid), canvas = viewer.querySelector("canvas"), choice = viewer.querySelector("select");
  const { width, height } = canvas, pen = canvas.getContext("2d"), image = pen.createImageData(width, height);
  const depth = new Float32Array(width * height), zoom = Math.min(0.8 * width, 1.05 * height) / solid.grid;
  const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  let turn = solid.facing + 0.5, tilt = 0.7, waiting = false;
  const project = (points) => {
    const [c, s, ct, st] = [Math.cos(turn), Math.sin(turn), Math.cos(tilt), Math.sin(tilt)], placed = new Float32Array(points.length);
    for (let at = 0; at < points.length; at += 3) {
      const away = c * points[at + 1] - s * points[at], z = points[at + 2];
      placed[at] = width / 2 + zoom * (c * points[at] + s * points[at + 1]);
      placed[at + 1] = height / 2 - zoom * (st * away + ct * z);
      placed[at + 2] = zoom * (st * z - ct * away);
    }
    return placed;
  };
  const put = (x, y, z, colour, light) => {
    const at = y * width + x;
    if (x < 0 || x >= width || !(z > depth[at])) return;
    depth[at] = z;
    for (let channel = 0; channel < 3; channel++) image.data[4 * at + channel] = light * colour[channel];
  };
  const fill = (p, triangles, colours, values, lift) => {
    for (let at = 0; at < triangles.length; at += 3) {
      const a = triangles[at], b = triangles[at + 1], c = triangles[at + 2], x = p[3 * a], y = p[3 * a + 1], z = p[3 * a + 2];
      const xb = p[3 * b] - x, yb = p[3 * b + 1] - y, zb = p[3 * b + 2] - z, xc = p[3 * c] - x, yc = p[3 * c + 1] - y, zc = p[3 * c + 2] - z;
      const area = xb * yc - xc * yb, nx = yb * zc - zb * yc, ny = zb * xc - xb * zc;
      if (Math.abs(area) < 1e-6) continue;
      const facing = Math.abs(0.75 * area - 0.3 * nx - 0.55 * ny) / Math.hypot(nx, ny, area), light = 1 - (values ? 0.15 : 0.4) * (1 - facing);
      for (let row = Math.ceil(y + Math.min(0, yb, yc)); row <= y + Math.max(0, yb, yc); row++) {
        for (let column = Math.ceil(x + Math.min(0, xb, xc)); column <= x + Math.max(0, xb, xc); column++) {
          const s = ((column - x) * yc - (row - y) * xc) / area, t = ((row - y) * xb - (column - x) * yb) / area;
          if (Math.min(s, t, 1 - s - t) < -1e-4) continue;
          const value = values ? (1 - s - t) * values[a] + s * values[b] + t * values[c] : 0;
          put(column, row, z + s * zb + t * zc + lift, colours[Math.trunc(value * colours.length / 1000)], light);
        }
      }
    }
  };
  const stroke = (p, a, b, colour, thick) => {
    const run = [0, 1, 2].map((axis) => p[3 * b + axis] - p[3 * a + axis]), count = Math.ceil(Math.hypot(run[0], run[1])) || 1;
    for (let step = 0; step <= count; step++) {
      const [x, y, z] = run.map((along, axis) => p[3 * a + axis] + along * step / count);
      for (let dot = 0; dot < thick * thick; dot++) {
        put(Math.ceil(x - thick / 2) + dot % thick, Math.ceil(y - thick / 2) + Math.floor(dot / thick), z + 2 + thick, colour, 1);
      }
    }
  };
  const paint = () => {
    const scale = solid.scales[choice.selectedIndex], colours = scale.colours.map(rgb), part = project(solid.part.points);
    waiting = false;
    image.data.fill(255);
    depth.fill(-Infinity);
    fill(part, solid.part.triangles, scale.finish ? [[214, 220, 226]] : colours, scale.finish ? null : scale.values, 0);
    if (scale.finish) {
      const finish = project(solid.finish.points), joined = new Set(solid.finish.triangles);
      fill(finish, solid.finish.triangles, colours, scale.values, 3);
      scale.values.forEach((value, at) => joined.has(at) || stroke(finish, at, at, colours[Math.trunc(value * colours.length / 1000)], 8));
    }
    for (let at = 0; at < solid.creases.length; at += 2) stroke(part, solid.creases[at], solid.creases[at + 1], [27, 39, 51], 2);
    const pads = solid.pads.map((pad) => [pad, project(pad.points)]);
    for (const [pad, p] of pads) {
      const count = p.length / 3;
      for (let at = 2; at < count; at++) stroke(p, at, at + 1 < count ? at + 1 : 2, rgb(pad.colour), 3);
      stroke(p, 0, 1, rgb(pad.colour), 3);
    }
    pen.putImageData(image, 0, 0);
    Object.assign(pen, { font: "600 20px sans-serif", textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    const write = (text, x, y, colour) => {
      Object.assign(pen, { strokeStyle: "white", lineWidth: 5, fillStyle: colour });
      pen.strokeText(text, x, y);
      pen.fillText(text, x, y);
    };
    for (const [pad, p] of pads) {
      if (!(depth[Math.round(p[4]) * width + Math.round(p[3])] > p[5] + 10)) write(pad.name, p[3], p[4] + 14 * Math.sign(p[4] - p[1]), pad.colour);
    }
    [..."xyz"].forEach((name, axis) => {
      const p = project([0, 1, 2].map((other) => (other === axis) * 45 / zoom)), x = p[0] - width / 2, y = p[1] - height / 2;
      Object.assign(pen, { strokeStyle: "#5b6875", lineWidth: 2 });
      pen.stroke(new Path2D(`M 75 ${height - 75} l ${x} ${y}`));
      write(name, 75 + 1.3 * x, height - 75 + 1.3 * y, "#5b6875");
    });
    viewer.querySelectorAll(".scale").forEach((bar, place) => { bar.hidden = place !== choice.selectedIndex; });
  };
  const swing = (right, down) => {
    turn -= right;
    tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, tilt + down));
    if (!waiting) waiting = requestAnimationFrame(paint);
  };
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => event.buttons && swing(event.movementX / 120, event.movementY / 120));
  canvas.addEventListener("keydown", (event) => {
    const way = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
    if (way) { event.preventDefault(); swing(...way); }
  });
  choice.addEventListener("change", paint);
  paint();
}
