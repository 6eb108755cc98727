// Where the reader has scrolled to.
import { byId } from './dom.ts';

/** Whether the top of the map has gone under the header, so that a row that moved there would not be seen. */
export function isReadingRows(): boolean {
  return byId('map', HTMLElement).getBoundingClientRect().top < visibleTop();
}

/** Scrolls so that the first row in view stays where it is during `change`. Safari does not do so by itself. */
export function keepingPlace(change: () => void): void {
  const top = visibleTop();
  const rows = isReadingRows() ? [...document.querySelectorAll('.route')] : [];
  const inView = rows.map((row) => ({ row, box: row.getBoundingClientRect() })).filter(({ box }) => box.bottom > top);
  change();
  const kept = inView.filter(({ row }) => row.isConnected);
  const anchor = kept.find(({ box }) => box.top >= top && box.top < innerHeight) ?? kept[0];
  if (anchor) scrollBy(0, anchor.row.getBoundingClientRect().top - anchor.box.top);
}

function visibleTop(): number {
  return byId('header', HTMLElement).getBoundingClientRect().bottom;
}
