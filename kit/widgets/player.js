// A video from the kernel's bytes, so it plays on remote machines too, over a timeline of violations.
function render({ model, el }) {
  const video = Object.assign(document.createElement("video"), { controls: true, loop: true });
  video.style.cssText = "width:100%;aspect-ratio:16/9;background:#111;display:block";
  const timeline = document.createElement("div");
  el.style.width = "100%";
  el.append(video, timeline);

  function drawMarks() {
    const rows = video.duration ? model.get("marks") : [];
    timeline.replaceChildren(...rows.map(({ item, start_s, end_s, reason }) => {
      const row = Object.assign(document.createElement("div"), { className: "kit-violation", role: "button" });
      row.style.cssText = "cursor:pointer;font-size:12px;margin-top:5px;color:var(--jp-ui-font-color1)";
      const [from, to] = [start_s, end_s].map((time) => Math.min(99, (100 * time) / video.duration));
      const bar = document.createElement("div");
      const until = Math.max(to, from + 1);
      bar.style.cssText = `height:9px;background:linear-gradient(90deg,#ddd ${from}%,#d55e00 ${from}% ${until}%,#ddd ${until}%)`;
      row.append(bar, `${start_s.toFixed(2)}–${end_s.toFixed(2)} s, rule ${item}: ${reason}`);
      row.onclick = () => { video.pause(); video.currentTime = start_s; };
      return row;
    }));
  }
  function load() {
    URL.revokeObjectURL(video.src);
    const data = model.get("data");
    if (data.byteLength) video.src = URL.createObjectURL(new Blob([data], { type: "video/mp4" }));
    else { video.removeAttribute("src"); video.load(); }
  }
  video.ondurationchange = drawMarks;
  model.on("change:marks", drawMarks);
  model.on("change:data", load);
  load();
  return () => URL.revokeObjectURL(video.src);
}
export default { render };
