const DOUBLE_MILLISECONDS = 500; // between the presses of a double click or tap
const DOUBLE_PIXELS = 20;

let first; // the last click that was handled

// Returns a click listener that ignores the second press of a double click or tap, whichever
// button has come to lie under it.
export function oncePerPress(listener) {
  return (press) => {
    if (first && isSecond(press)) return;
    first = press;
    listener();
  };
}

// Not all phones count their taps in `detail`, which is 0 for a key.
function isSecond({ detail, timeStamp, clientX, clientY }) {
  const distance = Math.hypot(clientX - first.clientX, clientY - first.clientY);
  const isSoon = detail > 1 || timeStamp - first.timeStamp < DOUBLE_MILLISECONDS;
  return detail > 0 && isSoon && distance < DOUBLE_PIXELS;
}
