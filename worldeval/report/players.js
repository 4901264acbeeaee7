// Plays the videos on show as one: all follow the longest, and start again together.
const DRIFT = 0.1, REST = 700; // seconds that a video may stray; milliseconds on the last frame
const videos = byId("players").getElementsByTagName("video");
let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches, inSight = false, endedAt = null;

const longest = () => [...videos].reduce((best, each) => (each.duration > best.duration ? each : best), videos[0]);

function seek(seconds) {
  for (const video of videos) video.currentTime = Math.min(seconds, video.duration || 0);
}

function follow() {
  const leader = longest();
  if (!leader) return;
  const ready = [...videos].every((video) => video.readyState >= video.HAVE_METADATA && !video.seeking);
  const running = playing && inSight && ready;
  for (const video of videos) {
    const due = Math.min(leader.currentTime, video.duration);
    if (ready && Math.abs(video.currentTime - due) > DRIFT) return halt(leader.currentTime);
    if (!running) video.pause();
    else if (video.paused && !video.ended) video.play().catch(() => {}); // a pause or a new scene may cut in
  }
  if (running) byId("time").value = leader.currentTime / leader.duration;
  endedAt = running && leader.ended ? (endedAt ?? performance.now()) : null;
  if (endedAt && performance.now() - endedAt > REST) seek(0);
}

// A seek takes time, so one video alone would never catch up with the others.
function halt(seconds) {
  for (const video of videos) video.pause();
  seek(seconds);
}

function setPlaying(wanted) {
  playing = wanted;
  byId("play").textContent = playing ? "Pause" : "Play";
  if (!playing) halt(longest()?.currentTime);
}

// Without this, a browser keeps a removed video's decoder until it collects the element.
function release() {
  for (const video of videos) {
    video.removeAttribute("src");
    video.load();
  }
  byId("time").value = 0;
}

byId("play").onclick = () => setPlaying(!playing);
byId("time").oninput = ({ target }) => {
  setPlaying(false);
  seek(target.value * (longest()?.duration || 0));
};
new IntersectionObserver((seen) => (inSight = seen.at(-1).isIntersecting)).observe(byId("viewer"));
setPlaying(playing);
setInterval(follow, 50);
