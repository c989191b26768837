mod alias;
