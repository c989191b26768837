mod compilation;
mod lit;
mod llc;
mod steps;
