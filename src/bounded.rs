//! A list that forgets its oldest item.

use std::collections::VecDeque;

pub(crate) fn keep<T>(list: &mut VecDeque<T>, item: T, most: usize) {
    if list.len() == most {
        list.pop_front();
    }
    list.push_back(item);
}
