// One or two clips in step, frame by frame, each under its followed path and over its violations.
// They come as bytes from the kernel, so they play on remote machines too.
const STRIP = 10;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function makeScreen(model, index, seek, length) {
  const video = make("video", { muted: index > 0, playsInline: true });
  const [caption, still, marks] = [make("div", { className: "caption" }), make("img"), make("div")];
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const element = make("div", {}, caption, make("div", { className: "stage" }, video, still, svg));
  const about = () => model.get("clips")[index];

  function load() {
    URL.revokeObjectURL(video.src || still.src);
    for (const each of [video, still]) each.removeAttribute("src");
    const data = model.get(`data${index}`);
    const isStill = data.byteLength && data.getUint8(0) === 0xff; // a JPEG
    if (data.byteLength) (isStill ? still : video).src = URL.createObjectURL(new Blob([data]));
    still.style.display = isStill ? "" : "none";
    video.load();
  }
  function describe() {
    element.style.display = marks.style.display = about() ? "" : "none";
    caption.replaceChildren(make("b", {}, about()?.caption ?? ""), " ", make("span", { className: "kit-error" }, about()?.error ?? ""));
    marks.replaceChildren(...(video.duration ? about()?.violations ?? [] : []).map(({ start_s, end_s, reason, rule_text }) => {
      const [from, to] = [start_s, end_s].map((time) => Math.min(99, (100 * time) / length()));
      const until = Math.max(to, from + 1), bar = make("div");
      bar.style.background = `linear-gradient(90deg,#8884 ${from}%,#f0602c ${from}% ${until}%,#8884 ${until}%)`;
      const words = `${start_s.toFixed(2)}–${end_s.toFixed(2)} s: ${reason}. ${rule_text ? `Rule: ${rule_text}` : ""}`;
      // A violation starts at the last frame that is still right, and a short one shows at its end.
      const shownAt = end_s - start_s < 0.15 ? end_s : start_s + 1 / about().fps;
      return make("div", { className: "kit-violation", role: "button", onclick: () => seek(shownAt + 0.005) }, bar, words);
    }));
  }
  function trace(isShown) {
    const [width, height] = [video.videoWidth, video.videoHeight], now = video.currentTime;
    svg.setAttribute("viewBox", `0 0 ${width || 1} ${height || 1}`);
    const isBroken = about()?.violations?.some(({ start_s, end_s }) => start_s <= now && now <= end_s + 1 / about().fps);
    svg.innerHTML = (isShown && width ? about()?.paths ?? [] : []).map(({ points }) => {
      const line = points.filter(([time]) => time <= now).map(([, , , x, y]) => `${x * width},${y * height}`).join(" ");
      return [["black", 4], [isBroken ? "#ff2a9d" : "white", 2]]
        .map(([colour, size]) => `<polyline points="${line}" stroke="${colour}" stroke-width="${size}" vector-effect="non-scaling-stroke"/>`).join("");
    }).join("");
  }
  model.on("change:clips", describe);
  model.on(`change:data${index}`, load);
  load();
  describe();
  return { element, marks, video, describe, trace };
}

function render({ model, el }) {
  el.className += " kit-player";
  el.style.setProperty("--height", `${model.get("height")}px`);
  const screens = [0, 1].map((index) => makeScreen(model, index, seek, () => lead().duration));
  const videos = screens.map(({ video }) => video), [first, second] = videos;
  const lead = () => (second.duration > (first.duration || 0) ? second : first); // the shorter clip holds its last frame
  const fps = () => model.get("clips").find((clip) => clip.fps)?.fps || 24;
  const frame = () => Math.min(Math.floor(lead().currentTime * fps() + 0.01), frames() - 1);
  const frames = () => Math.ceil((lead().duration || 0) * fps() - 0.25);

  function seek(time) {
    lead().pause();
    if (lead().duration) lead().currentTime = Math.max(0, Math.min(time, lead().duration - 0.001));
  }
  const show = (number) => seek(number < frames() - 1 ? (Math.max(number, 0) + 0.5) / fps() : Infinity);
  const toggle = () => (lead().paused ? lead().play().catch(() => {}) : lead().pause());
  const actions = { " ": toggle, ",": () => show(frame() - 1), ".": () => show(frame() + 1) };
  function button(text, ariaLabel, key) {
    const title = `${ariaLabel} (key: ${key.trim() || "space"})`;
    const element = make("button", { className: "jupyter-button widget-button", ariaLabel, title, onclick: actions[key] }, text);
    element.dataset.key = key;
    return element;
  }
  const play = button("Play", "Play or pause", " ");
  const slider = make("input", { type: "range", min: 0, ariaLabel: "Frame", oninput: () => show(Number(slider.value)) });
  const showsPath = make("input", { type: "checkbox", checked: true, onchange: update });
  const pathLabel = make("label", {}, showsPath, "path");
  const counter = make("span", { className: "frame" }), strip = make("div", { className: "strip" });
  const bar = make("div", { className: "bar" }, play, button("◀ ,", "Previous frame", ","), button(". ▶", "Next frame", "."), slider, pathLabel, counter);
  const beside = (part) => make("div", { className: "screens" }, ...screens.map((screen) => screen[part]));
  el.append(beside("element"), bar, strip, beside("marks"));

  function update() {
    const clock = lead(), other = videos.find((video) => video !== clock);
    [clock.loop, other.loop] = [true, false];
    play.textContent = clock.paused ? "Play" : "Pause";
    Object.assign(slider, { max: frames() - 1, value: frame() });
    counter.textContent = clock.duration ? `Frame ${frame() + 1} of ${frames()}, ${(frame() / fps()).toFixed(2)} s` : "";
    pathLabel.style.display = model.get("clips").some(({ paths }) => paths?.length) ? "" : "none";
    if (other.duration) {
      const time = Math.min(clock.currentTime, other.duration), isOver = other.duration - time < 0.15 && other.ended;
      if (clock.paused) other.pause();
      if (Math.abs(other.currentTime - time) > (clock.paused ? 0.001 : 0.15)) other.currentTime = time;
      if (!clock.paused && !isOver && other.paused && time < other.duration) other.play().catch(() => {});
    }
    for (const { trace } of screens) trace(showsPath.checked);
  }
  function follow() {
    update();
    if (!lead().paused) requestAnimationFrame(follow);
  }
  async function drawStrip() {
    const source = first.src, last = Math.round(first.duration * fps()) - 1, reader = make("video", { src: source, muted: true });
    const cells = Array.from({ length: STRIP }, (_, place) => Math.round((place * last) / (STRIP - 1)))
      .map((number) => [number, make("canvas", { height: 120, width: (120 * first.videoWidth) / first.videoHeight, title: `Frame ${number + 1}`, onclick: () => show(number) })]);
    strip.replaceChildren(...cells.map(([, canvas]) => canvas));
    for (const [number, canvas] of cells) {
      reader.currentTime = (number + 0.5) / fps();
      await new Promise((done) => { reader.onseeked = reader.onerror = done; });
      if (source !== first.src) return;
      canvas.getContext("2d").drawImage(reader, 0, 0, canvas.width, canvas.height);
    }
  }
  let span = model.get("span");
  model.on("change:span", () => {
    const next = model.get("span");
    seek(next[next[0] === span[0] ? 1 : 0]); // the handle that is being dragged
    span = next;
  });
  for (const video of videos) {
    const onplay = () => video === lead() && follow(), ondurationchange = () => screens.forEach(({ describe }) => describe());
    Object.assign(video, { onclick: toggle, onplay, onpause: update, onseeked: update, onemptied: update, ondurationchange });
  }
  first.addEventListener("emptied", () => strip.replaceChildren());
  second.onloadedmetadata = () => {
    second.currentTime = first.currentTime; // it may take the lead, and the picture stays where it was
    if (!first.paused) second.play().catch(() => {});
  };
  first.onloadeddata = () => {
    if (model.get("has_strip")) drawStrip();
    if (model.get("span").length) seek(model.get("span")[0]);
    if (model.get("autoplay")) Object.assign(lead(), { currentTime: 0 }).play().catch(() => {});
    update();
  };
  return () => videos.forEach((video) => video.pause());
}
export default { render };
