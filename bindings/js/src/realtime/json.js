// Reads what the server and the model write.

/**
 * The object that `text` holds as JSON, if it does.
 * @param {string} text
 * @returns {Record<string, any> | undefined}
 */
export function objectIn(text) {
  try {
    const value = JSON.parse(text);
    return value && typeof value === "object" && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
