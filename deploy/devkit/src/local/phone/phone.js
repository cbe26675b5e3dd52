// @ts-check
// Draws the chat, and turns what the customer does into Meta's messages.

/** @typedef {Record<string, any>} Json */
/** @typedef {{wamid: string, is_mine: boolean, is_read: boolean, is_deleted: boolean, message: Json}} Bubble */

const REFRESH_MS = 300;
const [chat, status, composer, record] = ["chat", "status", "composer", "record"].map(byId);
const [words, file, ad] = /** @type {HTMLInputElement[]} */ (["words", "file", "ad"].map(byId));

/** @type {MediaRecorder | undefined} */
let recorder;
let trouble = "";

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {Json} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {Json} action
 * @returns {Promise<void>}
 */
async function act(action) {
  const headers = { "content-type": "application/json" };
  const answer = await fetch("/chat", { method: "PUT", headers, body: JSON.stringify(action) });
  trouble = answer.ok ? "" : `Not sent: ${await answer.text()}`;
}

/**
 * @param {string} type
 * @param {Json} content
 * @param {string} [replyTo]
 * @returns {Promise<void>}
 */
function send(type, content, replyTo) {
  const fromAd = ad.checked;
  ad.checked = false;
  return act({ action: "send", type, content, reply_to: replyTo, from_ad: fromAd });
}

/**
 * @param {Blob} blob
 * @returns {Promise<void>}
 */
async function sendFile(blob) {
  const named = await (await fetch("/files", { method: "PUT", body: blob })).json();
  const kind = blob.type.split("/")[0];
  if (kind === "audio") await send(kind, { ...named, voice: true });
  else if (kind === "image" || kind === "video") await send(kind, named);
  else await send("document", { ...named, filename: blob instanceof File ? blob.name : undefined });
}

/**
 * @param {Bubble} bubble
 * @returns {HTMLElement[]} The replies that an interactive message offers.
 */
function choices({ wamid, message }) {
  const { buttons = [], sections = [] } = message.interactive?.action ?? {};
  /** @type {(type: string, choice: Json) => HTMLElement} */
  const button = (type, choice) =>
    element("button", { onclick: () => send("interactive", { type, [type]: choice }, wamid) }, choice.title);
  return [
    ...buttons.map((/** @type {Json} */ one) => button("button_reply", one.reply)),
    ...sections.flatMap((/** @type {Json} */ section) => section.rows).map((/** @type {Json} */ row) => button("list_reply", row)),
  ];
}

/**
 * @param {Json} message
 * @returns {HTMLElement[]}
 */
function contentOf(message) {
  const type = message.type ?? "text";
  const part = message[type] ?? {};
  const src = `/files/${encodeURIComponent(part.id)}`;
  const caption = part.caption ? [element("p", {}, part.caption)] : [];
  if (part.link) return [element("p", {}, `A file by link: ${part.link}`), ...caption];
  if (type === "image" || type === "sticker") return [element("img", { src, alt: "A photo" }), ...caption];
  if (type === "audio" || type === "video") return [element(type, { src, controls: true }), ...caption];
  if (type === "document") {
    const name = part.filename ?? "A document";
    return [element("a", { href: src, download: name }, name), ...caption];
  }
  const said = part.body?.text ?? part.body ?? part[part.type]?.title ?? part.emoji;
  return [element("p", {}, said ?? `${type}: ${JSON.stringify(part)}`)];
}

/**
 * @param {Bubble} bubble
 * @returns {HTMLElement}
 */
function draw(bubble) {
  const { wamid, is_mine: isMine, is_read: isRead, message } = bubble;
  const item = element("li", { className: isMine ? "mine" : "theirs" });
  if (bubble.is_deleted) item.append(element("i", {}, "You deleted this message"));
  else if (!isMine) item.append(...contentOf(message), ...choices(bubble));
  else {
    const remove = element("button", { onclick: () => act({ action: "delete", wamid }) }, "Delete");
    const ticks = element("span", { className: isRead ? "read" : "", title: isRead ? "Read" : "Delivered" }, "✓✓");
    item.append(...contentOf(message), element("small", {}, message.referral ? "From an ad" : "", remove, ticks));
  }
  return item;
}

/**
 * Only what changed is drawn again, so that a voice note goes on playing.
 * @param {Bubble[]} bubbles
 * @returns {void}
 */
function update(bubbles) {
  bubbles.forEach((bubble, index) => {
    const [shown, state] = [chat.children[index], JSON.stringify(bubble)];
    if (shown?.getAttribute("data-state") === state) return;
    const item = draw(bubble);
    item.setAttribute("data-state", state);
    if (shown) shown.replaceWith(item);
    else chat.appendChild(item).scrollIntoView();
  });
  [...chat.children].slice(bubbles.length).forEach((item) => item.remove());
}

/** @returns {Promise<void>} */
async function refresh() {
  try {
    const { phone, bubbles, is_typing: isTyping } = await (await fetch("/chat")).json();
    update(bubbles);
    status.textContent = trouble || (isTyping ? "typing…" : `You are +${phone}, and Meta is simulated`);
  } catch {
    status.textContent = "deploy/up is not running";
  }
  setTimeout(refresh, REFRESH_MS);
}

composer.onsubmit = (event) => {
  event.preventDefault();
  send("text", { body: words.value });
  words.value = "";
};

file.onchange = async () => {
  for (const chosen of file.files ?? []) await sendFile(chosen);
  file.value = "";
};

record.onclick = async () => {
  if (recorder?.state === "recording") return recorder.stop();
  try {
    const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
    recorder = new MediaRecorder(microphone);
    recorder.ondataavailable = ({ data }) => {
      microphone.getTracks().forEach((track) => track.stop());
      record.textContent = "Record a voice note";
      sendFile(data);
    };
    recorder.start();
    record.textContent = "Stop and send";
  } catch {
    trouble = "No microphone: choose an audio file instead";
  }
};

refresh();
