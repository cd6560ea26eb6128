
// From times to places along the timeline, and back.

/** Maps a value in one rising list to the other, and goes on straight beyond their ends.
 * @type {(value: number, from: number[], to: number[]) => number} */
function interpolate(value, from, to) {
  let [low, high] = [0, from.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    [low, high] = from[middle] <= value ? [middle, high] : [low, middle];
  }
  return scale(from[low], from[high], to[low], to[high])(value);
}

/** Where along the timeline each time is. Runs are mostly idle, so long gaps can be squeezed. */
class Ruler {
  /** @param {number[]} times @param {boolean} squeezes */
  constructor(times, squeezes) {
    this.times = [...new Set([...times, times[0] + 1])].sort((a, b) => a - b);
    let place = 0;
    this.places = this.times.map((time, at) => (place += at && (time - this.times[at - 1]) ** (squeezes ? 0.2 : 1)));
  }

  /** @param {number} time */
  placeOf(time) {
    return interpolate(time, this.times, this.places);
  }

  /** @param {number} place */
  timeAt(place) {
    return interpolate(place, this.places, this.times);
  }
}
