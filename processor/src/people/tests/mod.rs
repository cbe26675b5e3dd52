//! Tests of who is who, on a real database.

mod conversations;
mod identity;
mod side_by_side;
mod typed_numbers;
