// Requests to the console's server.

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The console's server does not answer.");
  });
  if (response.ok) return response;
  const text = await response.text();
  throw new Error(text.startsWith("{") ? JSON.parse(text).error : text);
}

export const get = async (path) => (await request(path)).json();
export const post = async (path, body) => (await request(path, { method: "POST", body: JSON.stringify(body), keepalive: true })).json();
export const getPacked = async (path) => unpack(await (await request(path)).arrayBuffer());

/** Decodes a packed message: the length of some JSON, that JSON, and the image files that it lists. */
export function unpack(buffer) {
  let at = 4 + new DataView(buffer).getUint32(0, true);
  const metadata = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, at - 4)));
  metadata.pictures = new Map(metadata.pictures.map(([name, size]) => [name, new Blob([new Uint8Array(buffer, (at += size) - size, size)])]));
  return metadata;
}
