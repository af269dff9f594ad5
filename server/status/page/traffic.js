// Rates and latencies, from the differences between snapshots.

export const HISTORY_SECONDS = 120;
// Each figure is an average over about this long.
const WINDOW_SECONDS = 5;

// A model's name has no slash.
export const keyOf = (model) => `${encodeURIComponent(model.name)}/${model.version}`;

// `a` plus `sign` times `b`.
function combine(a, b, sign) {
  const counts = { latencies: a.latencies.map((count, i) => count + sign * b.latencies[i]) };
  for (const field of ["successes", "failures", "rows", "runs"]) {
    counts[field] = a[field] + sign * b[field];
  }
  return counts;
}

// A model that was unloaded and loaded again counts from zero.
function countsSince(before, now) {
  if (!before) return now;
  const change = combine(now, before, -1);
  return Object.values(change).flat().some((count) => count < 0) ? now : change;
}

// As Prometheus's histogram_quantile: linear within a bucket, and never above the last bound.
function quantile(share, counts, bounds) {
  let rank = share * counts.reduce((sum, count) => sum + count);
  if (rank === 0) return null;
  for (const [i, upper] of bounds.entries()) {
    const lower = bounds[i - 1] ?? 0;
    if (rank <= counts[i]) return lower + ((upper - lower) * rank) / counts[i];
    rank -= counts[i];
  }
  return bounds.at(-1);
}

const UNKNOWN = { rate: null, failureRate: null, median: null, p99: null, batch: null };
const IDLE = { ...UNKNOWN, rate: 0, failureRate: 0 };

function figuresOf(counts, seconds, bounds) {
  return {
    rate: counts.successes / seconds,
    failureRate: counts.failures / seconds,
    median: quantile(0.5, counts.latencies, bounds),
    p99: quantile(0.99, counts.latencies, bounds),
    batch: counts.runs > 0 ? counts.rows / counts.runs : null,
  };
}

// The key of all models together.
export const OVERALL = "";

// Figures by key, of those that had requests.
function measure(first, last, bounds) {
  const changes = new Map();
  for (const [key, counts] of last.counts) {
    const change = countsSince(first.counts.get(key), counts);
    if (change.successes + change.failures > 0) changes.set(key, change);
  }
  if (changes.size > 0) {
    changes.set(OVERALL, [...changes.values()].reduce((a, b) => combine(a, b, 1)));
  }
  const seconds = last.uptime - first.uptime;
  return new Map([...changes].map(([key, change]) => [key, figuresOf(change, seconds, bounds)]));
}

const figuresAt = (point, key) => (point.figures ? (point.figures.get(key) ?? IDLE) : UNKNOWN);

export class Traffic {
  #window = [];
  // Oldest first. The first of an unbroken run of snapshots has no figures, and so makes a gap.
  #points = [];

  add(snapshot) {
    const { uptime } = snapshot;
    if (uptime <= this.#window.at(-1)?.uptime) this.interrupt();
    const serving = snapshot.models.filter((model) => model.serving);
    const counts = new Map(serving.map((model) => [keyOf(model), model.serving.counts]));
    while (uptime - this.#window[1]?.uptime >= WINDOW_SECONDS) this.#window.shift();
    const [first] = this.#window;
    const figures = first && measure(first, { uptime, counts }, snapshot.latency_bounds);
    this.#window.push({ uptime, counts });

    const time = performance.now() / 1000;
    this.#points = this.#points.filter((point) => time - point.time <= HISTORY_SECONDS);
    this.#points.push({ time, figures });
  }

  // The next snapshot may be another process's.
  interrupt() {
    this.#window = [];
  }

  latest(key) {
    return figuresAt(this.#points.at(-1), key);
  }

  // Each point has its age in seconds.
  history(key) {
    const now = this.#points.at(-1).time;
    return this.#points.map((point) => ({ age: now - point.time, ...figuresAt(point, key) }));
  }
}
