mod random;
mod recipe;
