/**
 * The object that `text` holds as JSON, if it does.
 * @param {string} text
 * @returns {Record<string, any> | undefined}
 */
export function objectIn(text: string): Record<string, any> | undefined;
