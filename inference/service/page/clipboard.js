// Copies the text of `node` once the promise `ready` is fulfilled, and tells whether that worked.
// If `ready` is rejected, so is the result, and the clipboard stays as it was.
export async function copyWhen(ready, node) {
  const text = ready.then(() => new Blob([node.textContent], { type: "text/plain" }));
  try {
    // Browsers allow copying only during a press, so the clipboard is given a promise.
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
    return true;
  } catch {
    // Over plain HTTP, only localhost has navigator.clipboard. This works soon after a press.
    await text;
    getSelection().selectAllChildren(node);
    return document.execCommand("copy");
  }
}
