mod alias;
mod damage;
mod reading;
