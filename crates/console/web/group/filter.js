// What the filter on a group's page finds.

/** @import { Route } from "../lib/route.js" */
/** @import { Group, Identity } from "../views.js" */

/**
 * @param {Identity} member
 * @param {Route} route
 */
export function isNamed({ member_id, instance_id, client_id, host }, route) {
  return [member_id, instance_id, client_id, host].some(matcher(route));
}

/**
 * The members and partitions that it finds, by their own names or each other's.
 * @param {Group} group
 * @param {Route} route
 */
export function matching(group, route) {
  if (!route.get("search")) return group;
  const matches = matcher(route);
  const ids = new Set(group.members.filter((member) => isNamed(member, route)).map((member) => member.member_id));
  return {
    members: group.members.filter((it) => ids.has(it.member_id) || it.assignment?.some(({ topic }) => matches(topic))),
    partitions: group.partitions.filter(({ topic, owners }) => matches(topic) || owners.some((id) => ids.has(id))),
  };
}

/**
 * @param {Route} route
 * @returns {(text: string | null) => boolean}
 */
function matcher(route) {
  const wanted = (route.get("search") ?? "").trim().toLowerCase();
  return (text) => text !== null && text.toLowerCase().includes(wanted);
}
